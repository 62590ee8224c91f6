import type * as Sdk from "openai/resources/chat/completions/completions"
import type { Effort } from "../../internal/request.js"
import type { CacheMark } from "../../shared/cache-hint.js"
import type { Extend } from "../../util/vendor-types.js"

// What we write in Chat Completions: the SDK's types, and each way in which we depart from them.

/** Other vendors' fields for a message's thinking. `reasoning_details` is OpenRouter's. */
export type ThinkingFields = {
  reasoning_content?: string
  reasoning?: string
  reasoning_text?: string
  reasoning_details?: unknown[]
}

/** `extra_content` holds Google's signature on the way to a provider, and our capsule on the way to a client. */
export type ToolCall = Sdk.ChatCompletionMessageToolCall & {
  extra_content?: { google?: { thought_signature: string }; dragoman?: string }
}

/** `video_url` is vLLM's. */
export type ContentBlock = (
  | Sdk.ChatCompletionContentPart
  | { type: "video_url"; video_url: { url: string } }
) &
  CacheMark

type WithContent<Param> = Extend<Param, { content: string | ContentBlock[] }>

export type AssistantMessage = Extend<
  Sdk.ChatCompletionAssistantMessageParam,
  ThinkingFields & { content: string | ContentBlock[] | null; tool_calls?: ToolCall[] }
>

export type RequestMessage =
  | WithContent<Sdk.ChatCompletionSystemMessageParam>
  | WithContent<Sdk.ChatCompletionDeveloperMessageParam>
  | WithContent<Sdk.ChatCompletionUserMessageParam>
  | WithContent<Sdk.ChatCompletionToolMessageParam>
  | AssistantMessage

export type NamedChoice = Sdk.ChatCompletionNamedToolChoice | Sdk.ChatCompletionNamedToolChoiceCustom

export type RequestBody = Extend<
  Sdk.ChatCompletionCreateParamsBase,
  {
    messages: RequestMessage[]
    /** Some providers take the number of alternatives here, as the completions API does. */
    logprobs?: boolean | number
    /** OpenRouter's way to control thinking. */
    reasoning?: { enabled?: boolean; max_tokens?: number; effort?: Effort }
    /** DeepSeek's field for controlling thinking. */
    thinking?: { type: "enabled" | "disabled" }
    chat_template_kwargs?: { enable_thinking?: boolean }
  }
>

export type ReplyMessage = Extend<Sdk.ChatCompletionMessage, ThinkingFields & { tool_calls?: ToolCall[] }>

export type ReplyChoice = Extend<Sdk.ChatCompletion.Choice, { message: ReplyMessage }>

/** The SDK's type for a streamed call leaves out custom tools. */
export type ToolCallDelta = Extend<
  Sdk.ChatCompletionChunk.Choice.Delta.ToolCall,
  Partial<Pick<ToolCall, "type" | "extra_content">> & {
    custom?: Partial<Sdk.ChatCompletionMessageCustomToolCall.Custom>
  }
>

export type Delta = Extend<
  Sdk.ChatCompletionChunk.Choice.Delta,
  ThinkingFields & { tool_calls?: ToolCallDelta[] }
>

export type StreamChoice = Extend<Sdk.ChatCompletionChunk.Choice, { delta: Delta }>
