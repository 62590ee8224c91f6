import type { Backend } from "../../backend.js"
import type { Pinned } from "../../config/pinned.js"
import type { Failure } from "../../config/schema.js"
import { FREE, type Price } from "../../price.js"
import type { RouteReason } from "../../telemetry/events.js"
import type { SearchEngine } from "../search/search-engine.js"

export interface Target {
  /** Its name in `[models]`, or else `provider/id`. Keys' lists and usage go by this, never by an alias. */
  model: string
  backend: Backend
  /** From the configuration. */
  price?: Price
  pinned?: Pinned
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
  /** The chains that the model's `route` leads to. They are made on demand, since routes may form a circle. */
  routes?: Partial<Record<RouteReason, () => Chain>>
  /** Answers hosted web search, if one is configured. */
  search?: SearchEngine
}
