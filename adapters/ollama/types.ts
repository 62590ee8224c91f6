import type * as Sdk from "ollama"
import type { WireTool } from "../openai/shared/types.js"
import type { SealedCall } from "../seals/call-capsule.js"
import type { JsonObject } from "../util/json.js"
import type { Extend } from "../util/vendor-types.js"

// What we write in Ollama's protocol: its SDK's types, and each way in which we depart from them.
// The SDK declares `Date` and `Map` where the JSON has a string and an object.

/** Ollama's server has call ids and indexes, which its SDK leaves out. `extra_content` carries our capsule. */
export type ToolCall = Partial<SealedCall> & {
  function: Extend<Sdk.ToolCall["function"], { index?: number }>
}

export type WireMessage = Extend<Sdk.Message, { tool_calls?: ToolCall[]; tool_call_id?: string }>

export type ChatFields = { messages: WireMessage[]; tools?: WireTool[] }

export type GenerateFields = Partial<
  Pick<Sdk.GenerateRequest, "prompt" | "suffix" | "system" | "images" | "raw">
>

export type RequestBody = Omit<Sdk.ChatRequest, keyof ChatFields> &
  (ChatFields | GenerateFields) & { truncate: boolean; shift: boolean }

/** Where a line has its text: in a message on /api/chat, and in fields of its own on /api/generate. */
export type LineContent =
  { message: WireMessage } | Extend<Pick<Sdk.GenerateResponse, "response" | "thinking">, { image?: string }>

/** A whole reply, or one line of a streamed one. Only the last line has the counts and durations. */
export type ReplyLine = Extend<
  Partial<Omit<Sdk.ChatResponse, "message">>,
  { created_at: string; done: boolean }
> &
  LineContent

export type ListedModel = Extend<Omit<Sdk.ModelResponse, "expires_at" | "size_vram">, { modified_at: string }>

export type RunningModel = ListedModel &
  Pick<Sdk.ModelResponse, "size_vram"> & { expires_at: string; context_length?: number }

export type ModelList<Model> = Extend<Sdk.ListResponse, { models: Model[] }>

export type ShowBody = Extend<Partial<Sdk.ShowResponse>, { modified_at: string; model_info: JsonObject }>
