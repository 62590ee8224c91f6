/** Finds the first stop sequence in arriving text, holding back only what may be the start of one. */
export class StopFilter {
  /** The sequence that was found. Nothing passes after it. */
  found?: string
  #held = ""

  constructor(private readonly stops: readonly string[]) {}

  /** Returns the text that cannot be part of a stop sequence. */
  push(text: string): string {
    if (this.found !== undefined) return ""
    const all = this.#held + text
    // The one that ends first wins, as it would if the text came a character at a time.
    let end = Number.POSITIVE_INFINITY
    for (const stop of this.stops) {
      const at = all.indexOf(stop)
      if (at >= 0 && at + stop.length < end) [end, this.found] = [at + stop.length, stop]
    }
    if (this.found !== undefined) {
      this.#held = ""
      return all.slice(0, end - this.found.length)
    }
    let safe = 0
    while (safe < all.length && !this.stops.some((stop) => stop.startsWith(all.slice(safe)))) safe++
    this.#held = all.slice(safe)
    return all.slice(0, safe)
  }

  flush(): string {
    const held = this.#held
    this.#held = ""
    return held
  }
}
