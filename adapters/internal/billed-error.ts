import { ProxyError } from "./errors.js"
import type { Usage } from "./response.js"

/** A reply that the model finished, and its provider bills, but that cannot be delivered. */
export class BilledError extends ProxyError {
  constructor(
    message: string,
    readonly usage: Usage | undefined,
  ) {
    super("upstream", message)
  }
}
