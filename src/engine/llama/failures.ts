import { setImmediate } from "node:timers/promises"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"

const OUT_OF_MEMORY =
  /InsufficientMemory|too large for the available|not enough|failed to allocate|out of memory/i

/** llama.cpp says why something failed only in its log. The first error there is the cause of the others. */
let firstLogged: string | undefined

export function onErrorLogged(line: string): void {
  firstLogged ??= line
}

/** Call it before a call whose failure `llamaFailure` will explain. */
export function forgetLoggedErrors(): void {
  firstLogged = undefined
}

/** llama.cpp's failures are `ProxyError`s, so that the request can fall back. Any other error is a bug of ours. */
export async function llamaFailure(what: string, errorName = ""): Promise<ProxyError> {
  // The log reaches JavaScript in the event loop's next poll, which lies between these two.
  await setImmediate()
  await setImmediate()
  const reason = [what, firstLogged].filter(Boolean).join(": ")
  return new ProxyError("internal", reason, {
    code: OUT_OF_MEMORY.test(`${errorName} ${reason}`) ? "out_of_memory" : undefined,
  })
}

/** Awaits a call to node-llama-cpp, and turns its error into a `llamaFailure`. */
export async function fromLlama<Result>(call: Promise<Result>): Promise<Result> {
  forgetLoggedErrors()
  try {
    return await call
  } catch (error) {
    throw await llamaFailure(messageOf(error), error?.constructor.name)
  }
}
