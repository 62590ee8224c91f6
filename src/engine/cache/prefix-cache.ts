import { messageOf } from "../../../adapters/internal/errors.js"
import { commonPrefixLength } from "../common-prefix.js"
import { isImageToken } from "../image-tokens.js"
import type { ModelMemory, Runner } from "../runner.js"
import type { DiskCache, DiskMatch } from "./disk.js"
import { Slot } from "./slot.js"

/** A prompt that needs a slot, and what it may reuse. */
export interface SlotRequest {
  prompt: readonly number[]
  owner: string
  /** Off for `cache_prompt: false`. */
  reuse: boolean
  /** `n_cache_reuse`: the shortest run of tokens to shift into place. Unset, nothing is shifted. */
  minShiftedChunk?: number
  /** `id_slot`. */
  slotId?: number
}

/** The token at which a prompt differs from the most similar earlier conversation, and that conversation's tokens. */
export interface Divergence {
  at: number
  earlier: number[]
  /** How many of the `earlier` tokens were its prompt, and not its answer. */
  earlierLength: number
}

export interface Assignment {
  slot: Slot
  /** Where the slot's tokens came from. */
  source: "memory" | "disk"
  /** The length of the longest prefix that the prompt shares with a cached one. */
  shared: number
  /** When the search for a slot began, in Unix milliseconds. Saving and restoring states takes time. */
  beganAt: number
  /** Absent if the prompt only extends an earlier one, or if there is no earlier one. */
  divergence?: Divergence
}

/** Fewer tokens than this are quicker to compute again than to keep on disk. */
export const MIN_SAVED_TOKENS = 256
/** How long a scheduler must be idle before it saves conversations to disk. */
export const IDLE_SAVE_MS = 2000
/** Fewer tokens than this are not worth a copy, and losing them costs nothing. */
const MIN_COPIED_TOKENS = 16
/** Reading a token's state from a file is about this many times quicker than computing it. */
const FILE_SPEEDUP = 100
/** Saving a system prompt of this many tokens would delay the answer, so it is saved when the engine is idle. */
const LONG_SYSTEM_PROMPT = 2048
/** A request starts beside others only if each of them then has room for this many more tokens. */
const HEADROOM = 256
/** When a slot is chosen for eviction, a conversation that has been unused for this long is worth half as much. */
const HALF_VALUE_MS = 10 * 60_000

/** Gives each prompt a slot that holds the longest prefix already computed, in a slot or on disk. */
export class PrefixCache {
  readonly #slots: readonly Slot[]
  readonly #memory: ModelMemory
  readonly #contextSize: number
  readonly #capacity: number

  constructor(
    { sequences, memory, contextSize, capacity }: Runner,
    private readonly disk: DiskCache | undefined,
    private readonly warn: (message: string) => void,
  ) {
    this.#slots = sequences.map((sequence) => new Slot(sequence, memory))
    this.#memory = memory
    this.#contextSize = contextSize
    this.#capacity = capacity
  }

  /** Whether the model needs checkpoints to be rewound. */
  get needsCheckpoints(): boolean {
    return this.#memory.kind !== "plain"
  }

  hasSlotFor(request: SlotRequest): boolean {
    return this.#freeSlots(request).length > 0
  }

  /**
   * Whether a prompt fits beside the busy slots, which have yet to read `pending` tokens of their own prompts.
   * Check `hasSlotFor` first.
   */
  hasRoomFor(request: SlotRequest, pending: number): boolean {
    const busy = this.#slots.filter((slot) => slot.busy)
    const shared = this.#wouldShare(request, busy)
    const wanted = pending + request.prompt.length - shared + HEADROOM * (busy.length + 1)
    return busy.length === 0 || cellsOf(busy) + wanted <= this.#capacity
  }

  /** Evicts free slots, the least recently used first, until this many more tokens fit. False if they never would. */
  async makeRoom(tokens: number): Promise<boolean> {
    if (cellsOf(this.#slots) + tokens <= this.#capacity) return true
    if (cellsOf(this.#slots.filter(({ busy }) => busy)) + tokens > this.#capacity) return false
    for (const slot of this.#slots.filter(({ busy }) => !busy).sort((a, b) => a.lastUsed - b.lastUsed)) {
      if (cellsOf(this.#slots) + tokens <= this.#capacity) break
      await this.#save(slot)
      slot.clear()
    }
    return true
  }

  /** The length of the longest prefix that any slot or file could provide. */
  cachedLength(request: SlotRequest): number {
    return Math.max(
      0,
      ...this.#slots.map((slot) => this.#reusableLength(slot, request)),
      this.#findOnDisk(request)?.length ?? 0,
    )
  }

  /** Takes a free slot, and leaves in it as much of the prompt as is cached. Check `hasSlotFor` first. */
  async assign(request: SlotRequest): Promise<Assignment> {
    const { prompt, owner, minShiftedChunk } = request
    const beganAt = Date.now()
    const { shared, divergence } = this.#compareWithCached(request)
    const slot = this.#chooseSlot(request)
    const inSlot = this.#reusableLength(slot, request)
    if (inSlot < slot.unsavedSystem || !canWaitToSave(slot.unsavedSystem, request))
      await this.#saveSystem(slot)
    if (isWorthSaving(slot, inSlot, slot.promptLength) && !minShiftedChunk) await this.#saveConversation(slot)
    const { unsavedSystem } = slot
    let source: Assignment["source"] | undefined
    try {
      source = await this.#loadLongerPrefix(slot, request, inSlot)
      if (!source) {
        const shifts = minShiftedChunk && request.reuse && slot.owner === owner
        await slot.rewind(
          shifts ? slot.shiftChunks(prompt, minShiftedChunk) : this.#reusableLength(slot, request),
        )
      }
    } catch (error) {
      // It may hold half a state, or this request's tokens under the last owner's name.
      slot.clear()
      throw error
    }
    // A longer prefix from elsewhere starts with the same system prompt.
    if (source) slot.unsavedSystem = unsavedSystem
    slot.busy = true
    slot.owner = owner
    slot.promptLength = prompt.length
    return { slot, source: source ?? "memory", shared, beganAt, divergence }
  }

  /** Frees a slot, which keeps its tokens. With `save`, they go to disk when the engine is idle or evicts them. */
  release(slot: Slot, { save }: { save: boolean }): void {
    slot.busy = false
    slot.lastUsed = performance.now()
    slot.promptLength = Math.min(slot.promptLength, slot.tokens.length)
    slot.unsaved = save && isWorthSaving(slot, 0, slot.tokens.length)
  }

  /** Saves a slot that has just read a system prompt, so that new conversations can start from it. */
  async saveSystemPrompt(slot: Slot, request: SlotRequest): Promise<void> {
    slot.unsavedSystem = slot.tokens.length
    if (!canWaitToSave(slot.unsavedSystem, request)) await this.#saveSystem(slot)
  }

  /** Saves one free slot that has unsaved tokens. False if there was none. */
  async saveOne(): Promise<boolean> {
    const slot = this.#slots.find(
      ({ busy, unsaved, unsavedSystem }) => !busy && (unsaved || unsavedSystem > 0),
    )
    if (slot) await this.#save(slot)
    return slot !== undefined
  }

  /** Resolves once every state that has been saved is ready for another process to find. */
  async finishWrites(): Promise<void> {
    await this.disk?.finishWrites()
  }

  #freeSlots({ slotId }: SlotRequest): Slot[] {
    return this.#slots.filter(
      ({ id, busy }) => !busy && (slotId === undefined || id === slotId % this.#slots.length),
    )
  }

  #reusableLength(slot: Slot, { prompt, owner, reuse, minShiftedChunk }: SlotRequest): number {
    return reuse ? slot.reusableLength(prompt, owner, Boolean(minShiftedChunk)) : 0
  }

  #findOnDisk({ prompt, owner, reuse }: SlotRequest): DiskMatch | undefined {
    return reuse ? this.disk?.find(prompt, owner, { canRewind: !this.needsCheckpoints }) : undefined
  }

  /** Evicts what is cheapest to compute again, so that a small side request leaves a long conversation alone. */
  #chooseSlot(request: SlotRequest): Slot {
    const now = performance.now()
    const rated = this.#freeSlots(request).map((slot) => {
      const reused = this.#reusableLength(slot, request)
      const evicted = Math.max(0, slot.promptLength - reused - MIN_COPIED_TOKENS)
      const loss = evicted / (1 + (now - slot.lastUsed) / HALF_VALUE_MS)
      return { slot, reused, cost: loss - this.#tokensOnlyIn(slot, request, reused) }
    })
    rated.sort(
      (a, b) => a.cost - b.cost || b.reused - a.reused || a.slot.tokens.length - b.slot.tokens.length,
    )
    return rated[0]?.slot as Slot
  }

  /**
   * How many of a request's tokens would share KV cells with the busy slots. Equal tokens that were computed separately
   * do not.
   */
  #wouldShare(request: SlotRequest, busy: readonly Slot[]): number {
    const slot = this.#chooseSlot(request)
    const inSlot = this.#reusableLength(slot, request)
    const { source, length } = this.#bestSource(slot, request, inSlot) ?? { source: slot, length: inSlot }
    return source.busy ? length : Math.min(length, source.sharedWith(busy))
  }

  /**
   * The tokens that a request can reuse only by taking this slot, since a fork into another slot would not carry them.
   */
  #tokensOnlyIn(slot: Slot, { minShiftedChunk, owner }: SlotRequest, reused: number): number {
    // Chunks are shifted within a slot, and any of its tokens may turn out to be in one.
    return minShiftedChunk && slot.owner === owner && reused > 0 ? slot.promptLength : 0
  }

  /**
   * Fills a slot from disk or from another slot, if either has usefully more than `inSlot` tokens. Returns which it
   * used.
   */
  async #loadLongerPrefix(
    slot: Slot,
    request: SlotRequest,
    inSlot: number,
  ): Promise<Assignment["source"] | undefined> {
    const inMemory = Math.max(inSlot, this.#bestSource(slot, request, inSlot)?.length ?? 0)
    if (await this.#loadFromDisk(slot, request, inMemory)) return "disk"
    // A file that failed to load may have emptied this slot, and evicted others.
    const live = this.#bestSource(slot, request, this.#reusableLength(slot, request))
    return live && (await this.#fork(live.source, slot, live.length)) ? "memory" : undefined
  }

  /** The other slot with the longest prefix of the prompt, if that is at least `MIN_COPIED_TOKENS` more than `inSlot`. */
  #bestSource(
    slot: Slot,
    request: SlotRequest,
    inSlot: number,
  ): { source: Slot; length: number } | undefined {
    const { prompt, owner, reuse } = request
    return this.#slots
      .filter((source) => source !== slot)
      .map((source) => ({ source, length: reuse ? source.reusableLength(prompt, owner) : 0 }))
      .filter(({ length }) => length - inSlot >= MIN_COPIED_TOKENS)
      .sort((a, b) => b.length - a.length || a.source.tokens.length - b.source.tokens.length)[0]
  }

  /**
   * Fills a slot from the best file, if that has usefully more of the prompt than the `inMemory` tokens. False if none
   * does.
   */
  async #loadFromDisk(slot: Slot, request: SlotRequest, inMemory: number): Promise<boolean> {
    const { disk } = this
    await disk?.finishWrites(
      ({ tokens, owner }) =>
        owner === request.owner && commonPrefixLength(tokens, request.prompt) > inMemory + MIN_COPIED_TOKENS,
    )
    // A file that cannot be restored is removed, so each round finds the next best.
    for (let saved = this.#findOnDisk(request); saved; saved = this.#findOnDisk(request)) {
      const { snapshot, length } = saved
      const busyCells = cellsOf(this.#slots.filter(({ busy }) => busy))
      const fits = snapshot.held <= this.#contextSize && busyCells + snapshot.held <= this.#capacity
      if (!fits || !isWorthReading(length - inMemory, snapshot.held)) break
      const restored = await disk?.restore(snapshot, async (path) => {
        slot.clear()
        await this.makeRoom(snapshot.held)
        await slot.load(path, snapshot.tokens)
      })
      if (!restored) continue
      await keepPrefix(slot, length)
      return true
    }
    return false
  }

  /** Gives a slot the first `length` tokens of another. False if that failed. */
  async #fork(source: Slot, target: Slot, length: number): Promise<boolean> {
    try {
      await target.forkFrom(source, length)
    } catch (error) {
      this.warn(`The prefix cache could not copy a prefix: ${messageOf(error)}`)
      return false
    }
    await keepPrefix(target, length)
    return true
  }

  async #save(slot: Slot): Promise<void> {
    await this.#saveSystem(slot)
    await this.#saveConversation(slot)
  }

  async #saveSystem(slot: Slot): Promise<void> {
    const length = slot.unsavedSystem
    slot.unsavedSystem = 0
    await this.#store(slot, length, { shared: true })
  }

  async #saveConversation(slot: Slot): Promise<void> {
    if (!slot.unsaved) return
    slot.unsaved = false
    // A model that needs checkpoints can reuse only a whole file. Clients often rewrite the last answer, so such
    // a model's state is saved from before that answer.
    await this.#store(slot, this.needsCheckpoints ? slot.lastCheckpointLength : slot.tokens.length, {
      shared: false,
    })
  }

  async #store(slot: Slot, length: number, { shared }: { shared: boolean }): Promise<void> {
    if (!isWorthSaving(slot, 0, length) || slot.isShifted || !slot.canSaveAt(length)) return
    const state = {
      tokens: slot.tokens.slice(0, length),
      held: slot.tokens.length,
      owner: slot.owner,
      shared,
    }
    await this.disk?.store(state, (path) => slot.save(path, length), this.#warnOfDisk)
  }

  /**
   * Compares a prompt with all that its owner has cached. If several share an equally long prefix, the latest is used.
   */
  #compareWithCached({ prompt, owner }: SlotRequest): Pick<Assignment, "shared" | "divergence"> {
    const inSlots = this.#slots
      .filter((slot) => slot.owner === owner && slot.promptLength > 0)
      .sort((a, b) => b.lastUsed - a.lastUsed)
    const onDisk = this.disk?.tokensOf(owner).map((tokens) => ({ tokens, promptLength: tokens.length }))
    const [nearest] = [...inSlots, ...(onDisk ?? [])]
      .map((cached) => ({ cached, shared: commonPrefixLength(cached.tokens, prompt) }))
      .sort((a, b) => b.shared - a.shared)
    if (!nearest) return { shared: 0 }
    const { cached, shared } = nearest
    const diverges = shared < Math.min(cached.promptLength, prompt.length)
    return {
      shared,
      divergence: diverges
        ? { at: shared, earlier: [...cached.tokens], earlierLength: cached.promptLength }
        : undefined,
    }
  }

  readonly #warnOfDisk = (error: unknown): void => {
    this.warn(`The prefix cache could not write to disk: ${messageOf(error)}`)
  }
}

/** How many cells of the KV cache these slots take together. */
function cellsOf(slots: readonly Slot[]): number {
  return slots.reduce((sum, slot, at) => sum + slot.tokens.length - slot.sharedWith(slots.slice(0, at)), 0)
}

/** Whether a slot's tokens from `start` to `end` are slow to compute again, as even a short image is. */
function isWorthSaving({ tokens }: Slot, start: number, end: number): boolean {
  return end - start >= MIN_SAVED_TOKENS || tokens.slice(start, end).some(isImageToken)
}

/** A file is read whole, however few of its `fileTokens` are reused, so the gain must pay for all of them. */
function isWorthReading(gainedTokens: number, fileTokens: number): boolean {
  return gainedTokens >= Math.max(MIN_COPIED_TOKENS, fileTokens / FILE_SPEEDUP)
}

/**
 * Whether saving a system prompt can wait for an idle moment. Its file also holds the slot's later tokens, so it cannot
 * once they would be over half.
 */
function canWaitToSave(systemLength: number, { prompt, minShiftedChunk }: SlotRequest): boolean {
  return systemLength >= LONG_SYSTEM_PROMPT && prompt.length <= 2 * systemLength && !minShiftedChunk
}

/** Rewinds a state that was just copied to the part that is reused. Other prompts may diverge there too. */
async function keepPrefix(slot: Slot, length: number): Promise<void> {
  await slot.rewind(length)
  await slot.checkpoint({ important: true })
}
