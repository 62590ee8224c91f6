import { tokensOf, type UsageRow } from "./usage.js"

/** The tokens that a request in progress is likely to use. */
export interface Reservation {
  requestId: string
  /** The key's name. */
  key: string
  tokens: number
}

/** Whether a request may start. The one that crosses the limit still may, since its true size is not known yet. */
export function hasRoom(
  { requestId, key }: Reservation,
  held: Iterable<Reservation>,
  today: readonly UsageRow[],
  tokensPerDay: number,
): boolean {
  let tokens = tokensOf(today, key)
  for (const other of held) if (other.key === key && other.requestId !== requestId) tokens += other.tokens
  return tokens < tokensPerDay
}

/** The reservations of one process. They end with it, as its requests do. */
export class Reservations {
  readonly #held = new Map<string, Reservation>()

  reserve(reservation: Reservation, today: readonly UsageRow[], tokensPerDay: number): boolean {
    const room = hasRoom(reservation, this.#held.values(), today, tokensPerDay)
    if (room) this.#held.set(reservation.requestId, reservation)
    return room
  }

  release(requestId: string): void {
    this.#held.delete(requestId)
  }
}
