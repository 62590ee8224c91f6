/** The promise's result, or `undefined` if the time runs out or the signal fires first. */
export function within<Result>(
  ms: number,
  promise: Promise<Result> | undefined,
  signal?: AbortSignal,
): Promise<Result | undefined> {
  if (signal?.aborted) return Promise.resolve(undefined)
  return new Promise((resolve, reject) => {
    const timer = setTimeout(giveUp, ms)
    function cleanUp(): void {
      clearTimeout(timer)
      signal?.removeEventListener("abort", giveUp)
    }
    function giveUp(): void {
      cleanUp()
      resolve(undefined)
    }
    signal?.addEventListener("abort", giveUp)
    promise?.then(resolve, reject).finally(cleanUp)
  })
}

/** Waits on any runtime, and throws the signal's reason as soon as that fires. */
export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  if (ms > 0) await within(ms, undefined, signal)
  signal.throwIfAborted()
}
