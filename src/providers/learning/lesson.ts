import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { Quirks } from "../../../adapters/transform/quirks.js"

/** What else about a request can decide whether a field is refused. */
export const CIRCUMSTANCES = {
  thinking: ({ reasoning }: InternalRequest) => (reasoning ? reasoning.enabled !== false : "unsaid"),
  streaming: ({ delivery }: InternalRequest) => delivery.stream,
  tools: ({ tools }: InternalRequest) => tools.length > 0,
}

/**
 * Which later requests a lesson holds for: all, none, or those that share a circumstance with the refused one. A
 * refusal that one request's own values caused must hold for none, or it would spoil other users' requests.
 */
export type Scope = "model" | "request" | keyof typeof CIRCUMSTANCES

/** A change that a provider's refusal asks for. */
export interface Lesson {
  /** The field at fault, for the log and the losses. */
  field: string
  scope: Scope
  quirks: Quirks
  /** For Ollama: the least window to ask for. */
  window?: number
}
