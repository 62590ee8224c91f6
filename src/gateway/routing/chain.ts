import type { Backend } from "../../backend.js"
import type { Failure } from "../../config/schema.js"

export interface Target {
  /** Its name in `[models]`, or else `provider/id`. Keys' lists and usage go by this, never by an alias. */
  model: string
  backend: Backend
}

/** A model and its fallbacks, as far as one caller may use them. */
export interface Chain {
  /** The model's name as the client gave it, which the reply echoes. */
  name: string
  first: Target
  fallbacks: readonly Target[]
  fallbackOn: readonly Failure[]
}
