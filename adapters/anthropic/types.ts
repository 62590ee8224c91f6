import type * as Sdk from "@anthropic-ai/sdk/resources/messages/messages"
import type { ErrorObject, ErrorResponse } from "@anthropic-ai/sdk/resources/shared"
import type { Extend, Optional } from "../util/vendor-types.js"

// What we write in Anthropic's protocol: its SDK's types, and each way in which we depart from them.

/** One type for image and document blocks, which we write with the same code. */
type MediaBlock = Extend<Sdk.DocumentBlockParam, { type: "image" | "document" }>

interface ToolResultBlock extends Omit<Sdk.ToolResultBlockParam, "content"> {
  content?: string | RequestBlock[]
}

export type RequestBlock =
  | Sdk.TextBlockParam
  | Sdk.ThinkingBlockParam
  | Sdk.RedactedThinkingBlockParam
  | Sdk.ToolUseBlockParam
  | MediaBlock
  | ToolResultBlock

export type RequestMessage = { role: Sdk.MessageParam["role"]; content: RequestBlock[] }

export type RequestBody = Extend<
  Sdk.MessageCreateParamsBase,
  {
    system?: RequestBlock[]
    messages: RequestMessage[]
    // The SDK no longer lists the sampling settings. Older models and other servers of this protocol take them.
    temperature?: number
    top_p?: number
    top_k?: number
  }
>

export type ReplyBlock =
  | Optional<Sdk.TextBlock, "citations">
  | Sdk.ThinkingBlock
  | Sdk.RedactedThinkingBlock
  | Optional<Sdk.ToolUseBlock, "caller">

export type ReplyUsage = Optional<Sdk.MessageDeltaUsage, "output_tokens_details" | "server_tool_use">

export type ReplyFinish = Pick<Sdk.Message, "stop_reason" | "stop_sequence">

export type ReplyHead = Pick<Optional<Sdk.Message, "model">, "id" | "type" | "role" | "model">

export type ReplyBody = ReplyHead & ReplyFinish & { content: ReplyBlock[]; usage: ReplyUsage }

/** The API documents `request_too_large`, which the SDK leaves out. */
export type ErrorType = ErrorObject["type"] | "request_too_large"

export type ErrorBody = Extend<
  Omit<ErrorResponse, "request_id">,
  { error: Extend<ErrorObject, { type: ErrorType }> }
>

export type MessageDeltaEvent = Extend<Sdk.RawMessageDeltaEvent, { delta: ReplyFinish; usage: ReplyUsage }>

export type StreamEvent =
  | Extend<Sdk.RawMessageStartEvent, { message: ReplyBody }>
  | Extend<Sdk.RawContentBlockStartEvent, { content_block: ReplyBlock }>
  | Sdk.RawContentBlockDeltaEvent
  | Sdk.RawContentBlockStopEvent
  | MessageDeltaEvent
  | Sdk.RawMessageStopEvent
  | { type: "ping" }
  | ErrorBody
