/** A condition variable: a loop waits on it, and whoever changes the loop's condition notifies it. */
export class Notifier {
  #notified?: Promise<void>
  #resolve?: () => void

  /** Resolves at the next `notify`. An earlier one is not remembered, so check the condition first. */
  wait(): Promise<void> {
    this.#notified ??= new Promise((resolve) => {
      this.#resolve = resolve
    })
    return this.#notified
  }

  /** Waits until `find` gives a truthy value. Throws the signal's reason as soon as that fires. */
  async until<Found>(find: () => Found | false | undefined, signal: AbortSignal): Promise<Found> {
    const wake = (): void => this.notify()
    signal.addEventListener("abort", wake)
    try {
      for (; ; await this.wait()) {
        signal.throwIfAborted()
        const found = find()
        if (found) return found
      }
    } finally {
      signal.removeEventListener("abort", wake)
    }
  }

  notify(): void {
    this.#resolve?.()
    this.#notified = this.#resolve = undefined
  }
}
