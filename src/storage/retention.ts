import type { ServerConfig } from "../config/schema.js"
import { DAY_MS } from "./usage.js"

/** How long records live, and how much room they may take together. */
export interface Retention {
  lifetimeMs: number
  maxBytes: number
  /** The room that each key has for its resources. */
  resourceBytes: number
}

/** What a store goes by until it has been told the configuration's. */
export const KEEP_ALL: Retention = {
  lifetimeMs: Number.POSITIVE_INFINITY,
  maxBytes: Number.POSITIVE_INFINITY,
  resourceBytes: Number.POSITIVE_INFINITY,
}

export function retentionOf({ response_days, response_gb, resource_gb }: ServerConfig): Retention {
  return { lifetimeMs: response_days * DAY_MS, maxBytes: response_gb * 1e9, resourceBytes: resource_gb * 1e9 }
}
