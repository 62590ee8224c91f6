import { messageOf, ProxyError } from "../../../../adapters/internal/errors.js"

const OUT_OF_MEMORY =
  /InsufficientMemory|too large for the available|not enough|failed to allocate|out of memory/i

/** llama.cpp says why something failed only in its log. The first error there is the cause of the others. */
let firstLogged: string | undefined

export function onErrorLogged(line: string): void {
  firstLogged ??= line
}

/**
 * Awaits a call to llama.cpp. Its failure becomes a `ProxyError`, so that the request can fall back. Any other
 * error counts as a bug of ours.
 */
export async function fromLlama<Result>(call: Promise<Result>): Promise<Result> {
  firstLogged = undefined
  try {
    return await call
  } catch (error) {
    const reason = [messageOf(error), firstLogged].filter(Boolean).join(": ")
    throw new ProxyError("internal", reason, {
      code: OUT_OF_MEMORY.test(`${error?.constructor.name} ${reason}`) ? "out_of_memory" : undefined,
    })
  }
}
