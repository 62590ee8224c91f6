/** Waits on any runtime. With no time, it only lets other requests run. */
export function pause(ms = 0): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms))
}
