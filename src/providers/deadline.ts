/** A time limit that is moved for every chunk of a stream. Moving it later touches no timer. */
export class Deadline {
  #due = Number.POSITIVE_INFINITY
  #armedFor = Number.POSITIVE_INFINITY
  #timer?: ReturnType<typeof setTimeout>

  constructor(private readonly expire: () => void) {}

  /** `due` is on the clock of `performance.now()`. Infinity suspends it. */
  set(due: number): void {
    this.#due = due
    if (due >= this.#armedFor) return
    clearTimeout(this.#timer)
    this.#armedFor = due
    this.#timer = setTimeout(() => this.#check(), Math.ceil(due - performance.now()))
  }

  cancel(): void {
    clearTimeout(this.#timer)
  }

  #check(): void {
    this.#armedFor = Number.POSITIVE_INFINITY
    if (performance.now() >= this.#due) this.expire()
    else this.set(this.#due)
  }
}
