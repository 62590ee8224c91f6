import type * as Sdk from "@google/genai"
import type { Extend } from "../util/vendor-types.js"

// What we write in Gemini's protocol: its SDK's types, and each way in which we depart from them.
// The SDK's enums are values, which `import type` cannot bring in, so their strings stand in for them.

/** Gemini reads a level in either case. */
export type ThinkingConfig = Extend<Sdk.ThinkingConfig, { thinkingLevel?: Lowercase<`${Sdk.ThinkingLevel}`> }>

export type GenerationConfig = Extend<Sdk.GenerationConfig, { thinkingConfig?: ThinkingConfig }>

export type CallingMode = `${Sdk.FunctionCallingConfigMode}`

export type ToolConfig = Extend<
  Sdk.ToolConfig,
  { functionCallingConfig?: Extend<Sdk.FunctionCallingConfig, { mode: CallingMode }> }
>

/** The SDK's parameters are not laid out as the REST body is, so the top level is ours. */
export type RequestBody = {
  systemInstruction?: Sdk.Content
  contents: Sdk.Content[]
  tools?: Sdk.Tool[]
  toolConfig?: ToolConfig
  generationConfig?: GenerationConfig
}

export type EmbedRequest = Pick<Sdk.EmbedContentConfig, "outputDimensionality" | "taskType" | "title"> & {
  model: string
  content: Sdk.Content
}

export type FinishName = `${Sdk.FinishReason}`

export type Candidate = Extend<Sdk.Candidate, { finishReason?: FinishName }>

export type ReplyUsage = Sdk.GenerateContentResponseUsageMetadata

export type ReplyHead = Pick<Sdk.GenerateContentResponse, "modelVersion" | "responseId">

/** A whole reply, or one event of a streamed one. */
export type ReplyBody = ReplyHead & { candidates: Candidate[]; usageMetadata?: ReplyUsage }

export type ErrorBody = { error: Extend<Sdk.GoogleRpcStatus, { status: string }> }

/** The SDK renames the REST field `supportedGenerationMethods`. */
export type Model = Extend<Omit<Sdk.Model, "supportedActions">, { supportedGenerationMethods: string[] }>
