/** The first index from `from` on whose value is `floor` or more, or else the row's length. */
function nextAtLeast(row: Float32Array, from: number, floor: number): number {
  let at = from
  // Nearly all of a row is skipped, and V8 does that much faster in strides.
  for (const end = row.length - 4; at <= end; at += 4) {
    if ((row[at] as number) >= floor || (row[at + 1] as number) >= floor) break
    if ((row[at + 2] as number) >= floor || (row[at + 3] as number) >= floor) break
  }
  while (at < row.length && !((row[at] as number) >= floor)) at++
  return at
}

/** A scratch buffer. It is reused, since allocating a megabyte costs more than a pass over it. */
let foundTokens = new Int32Array(0)

/** Some tokens with their logits, in no particular order. Its methods change it in place, in linear time. */
export class Candidates {
  length: number

  constructor(
    readonly tokens: Int32Array,
    readonly logits: Float32Array,
  ) {
    this.length = tokens.length
  }

  /** The `count` highest of a whole row's logits. */
  static top(row: Float32Array, count: number): Candidates {
    const room = Math.min(4 * count, row.length)
    const found = new Candidates(new Int32Array(room), new Float32Array(room))
    const { tokens, logits } = found
    let length = 0
    let floor = -Number.MAX_VALUE
    for (
      let token = nextAtLeast(row, 0, floor);
      token < row.length;
      token = nextAtLeast(row, token + 1, floor)
    ) {
      tokens[length] = token
      logits[length++] = row[token] as number
      if (length < room) continue
      found.length = length
      length = found.keepTop(count).length
      // Ties go to the lowest token id, so a later token must beat the lowest logit, and not just equal it.
      floor = found.lowest() + Math.max(Math.abs(found.lowest()) * Number.EPSILON, Number.MIN_VALUE)
    }
    found.length = length
    return found.keepTop(count)
  }

  /** The tokens of a whole row whose logit is `floor` or more. */
  static above(row: Float32Array, floor: number): Candidates {
    if (foundTokens.length < row.length) foundTokens = new Int32Array(row.length)
    let count = 0
    for (
      let token = nextAtLeast(row, 0, floor);
      token < row.length;
      token = nextAtLeast(row, token + 1, floor)
    )
      foundTokens[count++] = token
    const found = new Candidates(foundTokens.slice(0, count), new Float32Array(count))
    for (let at = 0; at < count; at++) found.logits[at] = row[foundTokens[at] as number] as number
    return found
  }

  copy(): Candidates {
    return new Candidates(this.tokens.slice(0, this.length), this.logits.slice(0, this.length))
  }

  /** The first in `sorted`, or -1 if there is none. */
  bestToken(): number {
    let best = -1
    let highest = Number.NEGATIVE_INFINITY
    for (let at = 0; at < this.length; at++) {
      const logit = this.logits[at] as number
      if (logit < highest || (logit === highest && (this.tokens[at] as number) > best)) continue
      best = this.tokens[at] as number
      highest = logit
    }
    return best
  }

  highest(): number {
    let highest = Number.NEGATIVE_INFINITY
    for (let at = 0; at < this.length; at++) highest = Math.max(highest, this.logits[at] as number)
    return highest
  }

  lowest(): number {
    let lowest = Number.POSITIVE_INFINITY
    for (let at = 0; at < this.length; at++) lowest = Math.min(lowest, this.logits[at] as number)
    return lowest
  }

  /** The sum of exp(logit - base). */
  totalWeight(base: number): number {
    let sum = 0
    for (let at = 0; at < this.length; at++) sum += Math.exp((this.logits[at] as number) - base)
    return sum
  }

  /** The highest logit first, and of equal ones the lowest token. This alone takes more than linear time. */
  sorted(): { token: number; logit: number }[] {
    return Array.from({ length: this.length }, (_, at) => ({
      token: this.tokens[at] as number,
      logit: this.logits[at] as number,
    })).sort((a, b) => b.logit - a.logit || a.token - b.token)
  }

  keep(isKept: (logit: number, token: number, at: number) => boolean): this {
    const { tokens, logits } = this
    let kept = 0
    for (let at = 0; at < this.length; at++) {
      if (!isKept(logits[at] as number, tokens[at] as number, at)) continue
      tokens[kept] = tokens[at] as number
      logits[kept++] = logits[at] as number
    }
    this.length = kept
    return this
  }

  keepTop(count: number): this {
    return count < this.length ? this.keepLikeliest(count, () => 1) : this
  }

  /** Keeps the fewest of the likeliest tokens whose weights add up to `total`, and at least one. It is a quickselect. */
  keepLikeliest(total: number, weightOf: (logit: number) => number): this {
    // Those before `start` are kept, those from `end` on are dropped, and `missing` must come from between.
    let start = 0
    let end = this.length
    let missing = Math.max(total, Number.MIN_VALUE)
    while (start < end) {
      const pivot = this.#partition(start, end)
      let weightAbove = 0
      for (let at = start; at < pivot; at++) weightAbove += weightOf(this.logits[at] as number)
      if (weightAbove >= missing) end = pivot
      else {
        missing -= weightAbove + weightOf(this.logits[pivot] as number)
        start = pivot + 1
        if (missing <= 0) break
      }
    }
    this.length = start
    return this
  }

  /** Quickselect's partition: moves a pivot after all that precede it in the order of `sorted`, and returns its index. */
  #partition(start: number, end: number): number {
    const { tokens, logits } = this
    // A random pivot keeps it linear whatever the order. Which candidates are kept does not depend on the pivot.
    this.#swap(start + Math.floor(Math.random() * (end - start)), end - 1)
    const pivotLogit = logits[end - 1] as number
    const pivotToken = tokens[end - 1] as number
    let border = start
    for (let at = start; at < end - 1; at++) {
      const logit = logits[at] as number
      if (logit > pivotLogit || (logit === pivotLogit && (tokens[at] as number) < pivotToken))
        this.#swap(at, border++)
    }
    this.#swap(border, end - 1)
    return border
  }

  #swap(a: number, b: number): void {
    const { tokens, logits } = this
    const token = tokens[a] as number
    const logit = logits[a] as number
    tokens[a] = tokens[b] as number
    logits[a] = logits[b] as number
    tokens[b] = token
    logits[b] = logit
  }
}
