const SECONDS_IN: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 }

/** The seconds in a Go duration, such as "1m2.5s". A number without a unit counts as seconds. */
export function secondsIn(duration: string): number {
  const pieces = [...duration.matchAll(/([\d.]+)(ms|[hms])?/g)]
  return pieces.reduce((sum, [, count, unit = "s"]) => sum + Number(count) * (SECONDS_IN[unit] ?? 1), 0)
}
