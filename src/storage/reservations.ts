/** The two things that a key can run out of. Tokens are counted by the day, and dollars by the month. */
export interface Amount {
  tokens: number
  dollars: number
}

/** What a request in progress is likely to use. */
export interface Reservation extends Amount {
  requestId: string
  /** The key's name. */
  key: string
}

/** Why a request may not start. */
export interface Refusal {
  unit: keyof Amount
  /** With `reservations`, there may be room again once the requests in progress have ended. */
  by: "usage" | "reservations"
}
