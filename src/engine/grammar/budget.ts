/** A grammar would take too long to build, or for llama.cpp to follow. */
export class TooCostly extends Error {}

/**
 * Limits the work on a grammar, whose size a client chooses and which is built on the decode loop's thread.
 * It counts steps, each about one character or symbol, so that the outcome does not depend on the machine.
 */
export class Budget {
  spent = 0

  constructor(readonly limit = 1_500_000) {}

  spend(steps: number): void {
    this.spent += steps
    if (this.spent > this.limit) throw new TooCostly("it is too large")
  }
}
