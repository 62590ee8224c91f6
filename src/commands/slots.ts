import { Notifier } from "../util/notifier.js"

interface Slot {
  readonly id: number
  /** Whose prompt it holds. Absent if it is empty, or if that is not certain. */
  owner?: string
  conversation?: number
  isBusy: boolean
  lastUse: number
}

/** The use of one slot by one request. */
export interface SlotLease {
  id: number
  /** Whether the slot holds a prompt of the same owner, which the request may reuse. */
  isOwn: boolean
  /** To be called once the server has read the prompt. A request that is refused leaves the old one in the slot. */
  filled(): void
  release(): void
}

/** Assigns llama-server's slots to requests, and remembers whose prompt each one holds. */
export class Slots {
  readonly #slots: Slot[]
  readonly #freed = new Notifier()
  #uses = 0

  constructor(count: number) {
    this.#slots = Array.from({ length: count }, (_, id) => ({ id, isBusy: false, lastUse: 0 }))
  }

  /** Waits for a free slot. It prefers the one of the same conversation, and then the least recently used. */
  take(owner: string, conversation: number, signal: AbortSignal): Promise<SlotLease> {
    return this.#freed.until(() => {
      const free = this.#slots.filter(({ isBusy }) => !isBusy).sort((a, b) => a.lastUse - b.lastUse)
      const slot = free.find((one) => one.owner === owner && one.conversation === conversation) ?? free[0]
      return slot && this.#lease(slot, owner, conversation)
    }, signal)
  }

  #lease(slot: Slot, owner: string, conversation: number): SlotLease {
    const isOwn = slot.owner === owner
    if (!isOwn) slot.owner = undefined
    slot.conversation = conversation
    slot.isBusy = true
    slot.lastUse = ++this.#uses
    return {
      id: slot.id,
      isOwn,
      filled: () => {
        slot.owner = owner
      },
      release: () => {
        slot.isBusy = false
        this.#freed.notify()
      },
    }
  }
}
