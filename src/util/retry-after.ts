/** The wait that a `Retry-After` header asks for. It holds seconds or a date. */
export function retryAfterMs(retryAfter = "0"): number {
  const wait = /^[\d.]+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now()
  return Math.max(wait || 0, 0)
}
