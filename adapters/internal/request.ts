import type { JsonObject } from "../util/json.js"
import type { ContextEdits } from "./context-edits.js"
import type { Extra, Protocol } from "./extra.js"
import type { CacheHint, Part } from "./parts.js"
import type { Settings } from "./settings.js"

export interface Message {
  /** Tool results are parts of a `user` message. */
  role: "system" | "user" | "assistant"
  parts: Part[]
  /** Where the caller put it, as in `messages[3]`. Losses are reported under this path. */
  path: string
  /** A system message that the caller labelled `developer`. */
  developer?: boolean
  name?: string
  extra?: Extra
}

export interface ToolNamespace {
  name: string
  description?: string
}

interface ToolBase {
  name: string
  namespace?: ToolNamespace
  description?: string
  /** The model is told about it only after a tool search finds it. */
  deferred?: boolean
  cache?: CacheHint
  extra?: Extra
}

export interface FunctionTool extends ToolBase {
  type: "function"
  /** A JSON Schema, kept opaque. */
  parameters?: JsonObject
  /** @internal A narrower schema for the engine's grammar. The model is still shown `parameters`. */
  enforced?: JsonObject
  strict?: boolean
}

/** A tool whose input is free text, which a grammar may constrain. */
export interface CustomTool extends ToolBase {
  type: "custom"
  grammar?: { syntax: string; definition: string }
}

/** A tool that only its own protocol's provider knows, such as web search. */
export interface NativeTool {
  type: "native"
  protocol: Protocol
  name: string
  value: JsonObject
}

export type Tool = FunctionTool | CustomTool | NativeTool

export type ToolChoice =
  { type: "none" } | { type: "auto" | "required"; allowed?: string[] } | { type: "tool"; name: string }

export const EFFORTS = ["minimal", "low", "medium", "high", "xhigh", "max"] as const
export type Effort = (typeof EFFORTS)[number]

export interface Reasoning {
  enabled?: boolean
  effort?: Effort
  /** The most tokens to think for. */
  budget?: number
  /** The client turned thinking off, but the model always thinks. The thinking is then not shown. */
  hidden?: boolean
}

export type OutputFormat =
  | { type: "json" }
  | { type: "schema"; schema: JsonObject; name?: string; description?: string; strict?: boolean }

/** A completion without a chat template. */
export interface RawPrompt {
  /** One prompt for each answer, as text or tokens. */
  inputs: (string | number[])[]
  /** The text after the gap to fill. */
  suffix?: string
  /** Other files that give context for the gap. */
  files?: { name: string; text: string }[]
  echo?: boolean
}

/** How the client wants the reply delivered. Backends read only `stream`. */
export interface Delivery {
  stream: boolean
  includeUsage?: boolean
  /** An older or second shape of the caller's protocol. */
  variant?: "functions" | "json-array" | "generate" | "fim"
  /** Where a chat client reads thinking from, if not from `reasoning_content`. */
  thinkingField?: "reasoning_text"
  /**
   * The answer is cut before the first line, after its first, that is indented by fewer characters than this.
   */
  leastIndent?: number
  /** The client does not send thinking back whole, so its tool calls' ids must carry the seals. */
  dropsThinking?: boolean
  /** Set on the Responses compact route: the input, of which the reply repeats a part. */
  compacted?: unknown[]
  /** Request fields that the caller's protocol repeats in its reply. */
  echo?: JsonObject
}

export interface InternalRequest {
  /** The protocol that the caller spoke. */
  protocol: Protocol
  model?: string
  messages: Message[]
  /** A raw prompt, which is used instead of `messages`. */
  prompt?: RawPrompt
  tools: Tool[]
  toolChoice?: ToolChoice
  parallelToolCalls?: boolean
  settings: Settings
  reasoning?: Reasoning
  format?: OutputFormat
  /** @internal The settings, or `format`, that an override has switched off. They have no value, and may get none. */
  cleared?: string[]
  /** Text that the answer is expected to repeat in large part. It can make the answer quicker, and never changes it. */
  prediction?: string
  /** Asks the provider to place the cache mark itself. */
  cache?: CacheHint
  contextEdits?: ContextEdits
  delivery: Delivery
  /** The few client headers that a provider of the same protocol may see. */
  headers?: Record<string, string>
  extra?: Extra
}

export interface EmbeddingRequest {
  protocol: Protocol
  model?: string
  inputs: (string | number[])[]
  /** Some inputs are token ids, in a protocol where those are usually OpenAI's and not the model's own. */
  openAiTokens?: boolean
  /** An input that is too long is cut, and not refused. */
  truncate?: boolean
  dimensions?: number
  extra?: Extra
}

export interface RerankRequest {
  model?: string
  query: string
  documents: string[]
}
