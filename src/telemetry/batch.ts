const WAIT_MS = 50

/** Collects log lines or samples for a moment, because handling many at once costs a busy server much less. */
export class Batch<Item> {
  #items: Item[] = []

  constructor(private readonly handle: (items: Item[]) => void) {}

  add(item: Item): void {
    if (this.#items.push(item) === 1) setTimeout(() => this.flush(), WAIT_MS)
  }

  flush(): void {
    if (this.#items.length > 0) this.handle(this.#items.splice(0))
  }
}
