import type { Backend } from "../../backend.js"
import type { Failure } from "../../config/schema.js"
import { FREE, type Price } from "../../price.js"

export interface Target {
  /** Its name in `[models]`, or else `provider/id`. Keys' lists and usage go by this, never by an alias. */
  model: string
  backend: Backend
  /** From the configuration. */
  price?: Price
}

/** `undefined` if the price is unknown. */
export function priceOf({ price, backend }: Target): Price | undefined {
  return price ?? backend.price ?? (backend.isLocal ? FREE : undefined)
}

/** A model and its fallbacks, as far as one caller may use them. */
export interface Chain {
  /** The model's name as the client gave it, which the reply echoes. */
  name: string
  first: Target
  fallbacks: readonly Target[]
  fallbackOn: readonly Failure[]
}
