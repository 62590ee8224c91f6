import { inlineBody } from "../../adapters/files/inline.js"
import type { Resources } from "../../adapters/resources.js"
import type { WireRequest } from "../../adapters/wire.js"
import { type Limits, MIB } from "../config/schema.js"
import type { ModelCall } from "./model-call.js"

/** The call's request with the content of our files in place of their ids, or `undefined` if it names none. */
export function inlineFiles(
  { incoming: { adapter, record }, wire }: ModelCall,
  resources: Resources,
  limits: Limits,
): Promise<WireRequest> | undefined {
  const options = {
    protocol: adapter.name,
    resources,
    maxBytes: limits.body_mb * MIB,
    losses: record.head.losses,
  }
  return inlineBody(wire.body, options)?.then((body) => ({ ...wire, body }))
}
