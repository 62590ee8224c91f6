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

  notify(): void {
    this.#resolve?.()
    this.#notified = this.#resolve = undefined
  }
}
