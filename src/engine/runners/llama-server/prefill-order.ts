import { Notifier } from "../../../util/notifier.js"

/** A prompt with no more tokens left than this is about done, and never gives way. */
const SHORT_TOKENS = 512

/** A prompt that the server has yet to finish reading. */
export interface Prefill {
  tokensLeft(): number
}

/**
 * llama-server fills each batch from the first slot that has a prompt, so a long prompt there holds up every later
 * one until its end. This has a long prompt give way to one that is less than half as long.
 */
export class PrefillOrder {
  readonly #pending = new Set<Prefill>()
  readonly #ended = new Notifier()

  begin(prefill: Prefill): void {
    this.#pending.add(prefill)
  }

  end(prefill: Prefill): void {
    if (this.#pending.delete(prefill)) this.#ended.notify()
  }

  mustGiveWay(prefill: Prefill): boolean {
    const left = prefill.tokensLeft()
    return left > SHORT_TOKENS && [...this.#pending].some((other) => other.tokensLeft() < left / 2)
  }

  async waitForTurn(prefill: Prefill): Promise<void> {
    while (this.mustGiveWay(prefill)) await this.#ended.wait()
  }
}
