import type { Amount, Refusal, Reservation } from "../storage/reservations.js"
import type { Store } from "../storage/store.js"

/**
 * `Store.reserve` for a line of a batch. Lines could hold all the rest of a limit for hours, and lock out the key's other
 * requests. So a line starts only if room is left beside it, unless it would take that room even with none in progress.
 */
export async function reserveForLine(
  store: Store,
  reservation: Reservation,
  limits: Partial<Amount>,
): Promise<Refusal | undefined> {
  const lowered = {
    tokens: limits.tokens && Math.max(0, limits.tokens - reservation.tokens),
    dollars: limits.dollars && Math.max(0, limits.dollars - reservation.dollars),
  }
  const refusal = await store.reserve(reservation, lowered)
  return refusal?.by === "usage" ? store.reserve(reservation, limits) : refusal
}
