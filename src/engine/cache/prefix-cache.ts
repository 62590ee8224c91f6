import { messageOf } from "../../../adapters/internal/errors.js"
import { commonPrefixLength } from "../common-prefix.js"
import type { ModelMemory, RunnerContext } from "../runners/runner.js"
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

/** The token at which a prompt differs from the most similar earlier one, and that one's tokens. */
export interface Divergence {
  at: number
  earlier: number[]
}

export interface Assignment {
  slot: Slot
  /** Where the slot's tokens came from. */
  source: "memory" | "disk"
  /** The length of the longest start that the prompt has in common with a cached one. */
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
/** Copying a token's state is about this many times quicker than computing it. */
const COPY_SPEEDUP = { throughFile: 100, inMemory: 500 }
/** After this long unused, a conversation counts for half as much when a slot is chosen. */
const HALF_VALUE_MS = 10 * 60_000

/** Gives each prompt a slot that holds the longest prefix already computed, in a slot or on disk. */
export class PrefixCache {
  readonly #slots: readonly Slot[]
  readonly #memory: ModelMemory
  readonly #contextSize: number
  readonly #locksBusySlots: boolean
  readonly #copiesInMemory: boolean

  constructor(
    { sequences, memory, contextSize, locksBusySequences = false }: RunnerContext,
    private readonly disk: DiskCache | undefined,
    private readonly warn: (message: string) => void,
  ) {
    this.#slots = sequences.map((sequence) => new Slot(sequence, memory))
    this.#memory = memory
    this.#contextSize = contextSize
    this.#locksBusySlots = locksBusySequences
    this.#copiesInMemory = sequences.every((sequence) => sequence.copyFrom)
  }

  /** Whether one slot can copy another's prefix. A runner that copies through a file needs the disk cache. */
  get canFork(): boolean {
    return this.#copiesInMemory || this.disk !== undefined
  }

  /** Whether the model needs checkpoints to be rewound. */
  get needsCheckpoints(): boolean {
    return this.#memory.kind !== "plain"
  }

  hasSlotFor(request: SlotRequest): boolean {
    return this.#freeSlots(request).length > 0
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
    const evictedTokens = slot.promptLength - inSlot
    if (evictedTokens >= MIN_SAVED_TOKENS && !minShiftedChunk) await this.#saveConversation(slot)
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
    slot.unsaved = save && slot.tokens.length >= MIN_SAVED_TOKENS
  }

  /** Saves a slot that has just read a system prompt, so that new conversations can start from it. */
  async saveSystemPrompt(slot: Slot): Promise<void> {
    if (slot.tokens.length < MIN_SAVED_TOKENS || slot.isShifted) return
    const state = { tokens: [...slot.tokens], owner: slot.owner, shared: true }
    await this.disk?.store(state, (path) => slot.save(path), this.#warnOfDisk)
  }

  /** Saves one free slot that has unsaved tokens. False if there was none. */
  async saveOne(): Promise<boolean> {
    const slot = this.#slots.find(({ busy, unsaved }) => !busy && unsaved)
    if (slot) await this.#saveConversation(slot)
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

  /** The tokens that a request can reuse only by taking this very slot, since no other could copy them. */
  #tokensOnlyIn(slot: Slot, { minShiftedChunk, owner }: SlotRequest, reused: number): number {
    // Chunks are shifted within a slot, and any of its tokens may turn out to be in one.
    if (minShiftedChunk && slot.owner === owner && reused > 0) return slot.promptLength
    return this.canFork ? 0 : reused
  }

  /** Fills a slot from disk or from another slot, if either has enough more than `inSlot`, and says from which. */
  async #loadLongerPrefix(
    slot: Slot,
    request: SlotRequest,
    inSlot: number,
  ): Promise<Assignment["source"] | undefined> {
    const { disk } = this
    if (!this.canFork) return undefined
    // However little is reused, a file carries a whole state, and a copy in memory the whole context.
    const isWorthCopying = (length: number, stateLength: number, inMemory = false): boolean => {
      const cost = inMemory
        ? this.#contextSize / COPY_SPEEDUP.inMemory
        : stateLength / COPY_SPEEDUP.throughFile
      return length - inSlot >= Math.max(MIN_COPIED_TOKENS, cost)
    }
    const [live] = this.#slots
      .filter(({ busy }) => !(busy && this.#locksBusySlots))
      .map((source) => ({
        source,
        length: request.reuse ? source.reusableLength(request.prompt, request.owner) : 0,
      }))
      .filter(
        ({ source, length }) =>
          source !== slot && isWorthCopying(length, source.tokens.length, this.#copiesInMemory),
      )
      .sort((a, b) => b.length - a.length || a.source.tokens.length - b.source.tokens.length)
    const atHand = Math.max(inSlot, live?.length ?? 0)
    await disk?.finishWrites(
      ({ tokens, owner }) =>
        owner === request.owner && commonPrefixLength(tokens, request.prompt) > atHand + MIN_COPIED_TOKENS,
    )
    // A file that cannot be restored is removed, so each round finds the next best.
    for (let saved = this.#findOnDisk(request); saved; saved = this.#findOnDisk(request)) {
      const { snapshot, length } = saved
      if (!isWorthCopying(length, snapshot.tokens.length) || length <= (live?.length ?? 0)) break
      const restored = await disk?.restore(snapshot, async (path) => {
        await slot.load(path, snapshot.tokens)
        return commonPrefixLength(slot.tokens, snapshot.tokens) === snapshot.tokens.length
      })
      if (!restored) continue
      await trimLoadedState(slot, length)
      return "disk"
    }
    if (!live || !(await this.#fork(live.source, slot))) return undefined
    await trimLoadedState(slot, live.length)
    return "memory"
  }

  /** Copies one slot's whole state to another. False if that failed. */
  async #fork(source: Slot, target: Slot): Promise<boolean> {
    try {
      if (this.#copiesInMemory) await target.copyFrom(source)
      else
        await this.disk?.withTempFile(async (path) => {
          await source.save(path)
          await target.load(path, source.tokens, source)
        })
      return true
    } catch (error) {
      this.warn(`The prefix cache could not copy a prefix: ${messageOf(error)}`)
      return false
    }
  }

  async #saveConversation(slot: Slot): Promise<void> {
    const { disk } = this
    const wanted = slot.unsaved && !slot.isShifted
    slot.unsaved = false
    if (!disk || !wanted) return
    // A file holds no checkpoints, so a model that needs them can reuse only a whole file. Clients often
    // rewrite the last answer, so such a model's state is saved from before that answer.
    const length = this.needsCheckpoints ? slot.lastCheckpointLength : slot.tokens.length
    if (length < MIN_SAVED_TOKENS) return
    const save = (path: string): Promise<void> =>
      disk.withTempFile((tempPath) => slot.saveAt(length, path, tempPath))
    const state = { tokens: slot.tokens.slice(0, length), owner: slot.owner, shared: false }
    await disk.store(state, save, this.#warnOfDisk)
  }

  /** Compares a prompt with all that its owner has cached. Of equally near prompts, the latest counts. */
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
    return { shared, divergence: diverges ? { at: shared, earlier: [...cached.tokens] } : undefined }
  }

  readonly #warnOfDisk = (error: unknown): void => {
    this.warn(`The prefix cache could not write to disk: ${messageOf(error)}`)
  }
}

/** Rewinds a state that was just loaded to the part that is reused. Other prompts may diverge there too. */
async function trimLoadedState(slot: Slot, length: number): Promise<void> {
  await slot.rewind(length)
  await slot.checkpoint({ important: true })
}
