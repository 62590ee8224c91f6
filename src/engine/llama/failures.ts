import { setImmediate } from "node:timers/promises"
import { ProxyError } from "../../../adapters/internal/errors.js"

/** llama.cpp says why something failed only in its log. The first error there is the cause of the others. */
let firstLogged: string | undefined

export function onErrorLogged(line: string): void {
  firstLogged ??= line
}

/** Call it before a call whose failure `llamaFailure` will explain. */
export function forgetLoggedErrors(): void {
  firstLogged = undefined
}

/**
 * llama.cpp's failures are `ProxyError`s, so that the request can fall back. Any other error is a bug of ours.
 * With `outOfMemory`, the pool unloads another model and tries a failed load again.
 */
export async function llamaFailure(what: string, { outOfMemory = false } = {}): Promise<ProxyError> {
  // The log reaches JavaScript in the event loop's next poll, which lies between these two.
  await setImmediate()
  await setImmediate()
  const reason = [what, firstLogged].filter(Boolean).join(": ")
  return new ProxyError("internal", reason, { code: outOfMemory ? "out_of_memory" : undefined })
}
