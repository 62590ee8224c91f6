import type { MediaPart, Seal } from "../internal/parts.js"
import type { Tool } from "../internal/request.js"
import type { Setting } from "../internal/settings.js"
import type { IdStyle } from "./call-ids.js"
import type { Pairing } from "./pair-calls.js"
import type { NameRules } from "./tool-names.js"
import type { TurnRules } from "./turn-order.js"

/** What a target accepts. `transformRequest` adapts a request to this, and reports the rest as losses. */
export interface Capabilities extends NameRules, TurnRules {
  issuer: string
  settings: readonly Setting[]
  toolIds: IdStyle
  /** The kinds of its issuer's seals that it has a field for. */
  seals: readonly Seal["kind"][]
  /** Which earlier thinking it accepts in the history. */
  reasoning: "any" | "sealed" | "none"
  media(part: MediaPart): boolean
  /** Whether a tool result may hold media. Otherwise the media follows the results, in a user message. */
  mediaInResults?: boolean
  /** Set if every call needs a result, and every result a call. */
  pairedCalls?: Pairing
  /** Whether a system message may come after the first turn. Otherwise it becomes user text, in place. */
  lateSystem?: boolean
  /**
   * Whether the model can call a tool that is described in the conversation, and not in the list of tools.
   */
  lateTools?: boolean
  /** Whether a tool result can be marked as an error. */
  errorResults?: boolean
  /** Whether a message can name its speaker. */
  speakerNames?: boolean
  imageDetail?: boolean
  /** Without this, it takes every tool that its protocol can express. */
  takesTool?(tool: Tool): boolean
  strictTools?: boolean
  /** Whether `tool_choice` can list the allowed tools. Otherwise the others are left out. */
  allowedTools?: boolean
  /** Whether it can be limited to one tool call a turn. */
  serialCalls?: boolean
  cacheHints?: boolean
}

/** The capabilities of a target that takes a raw prompt, and no messages or tools. */
export const TEXT_ONLY = {
  toolName: /./,
  toolIds: "any",
  seals: [],
  reasoning: "none",
  media: () => false,
} satisfies Partial<Capabilities>
