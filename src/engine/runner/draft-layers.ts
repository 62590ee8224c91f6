import type { Context, ContextEntry } from "../llama/context.js"
import type { HostBuffer } from "../llama/host-buffer.js"
import type { BatchEntry, DraftLayers, DraftRequest } from "../runner.js"
import type { Logits } from "../sampling/logits.js"
import { DraftCache } from "./draft-cache.js"

/** A backlog of up to this many tokens is left unevaluated until its sequence drafts again. */
const SHORT_BACKLOG = 64

/** The tokens of one sequence that the model has evaluated, and the draft layers have not. */
interface Backlog {
  /** The first one's position, which is where the layers' cache ends. */
  start: number
  tokens: number[]
  /** The hidden state before each token, and then the one after the last. Undefined where it was lost. */
  hiddenStates: (Float32Array | undefined)[]
}

export interface DraftLayerOptions {
  /** Gemma 4's layers attend to the model's own KV cache. They read no tokens, and keep nothing. */
  sharesCache: boolean
  /** The most rows of logits that their context gives one sequence. */
  maxRows: number
}

function emptyBacklog(start: number, hiddenState?: Float32Array): Backlog {
  return { start, tokens: [], hiddenStates: [hiddenState] }
}

/**
 * Runs the draft (MTP) layers in a context of their own. Their input is a token and the model's hidden state of the
 * token before it, and they predict the token after it. To draft further, they take their own guess and hidden state.
 *
 * Nothing here can change an answer. Tokens that they have missed only make their guesses worse.
 */
export class EmbeddedDraftLayers implements DraftLayers {
  readonly #backlogs = new Map<number, Backlog>()
  /** Stands for a hidden state that was lost, and for the one before a sequence's first token. */
  readonly #zeros: Float32Array
  /** Absent where the layers attend to the model's cache. */
  readonly #cache?: DraftCache
  #active = false

  constructor(
    private readonly target: Context,
    private readonly context: Context,
    private readonly options: DraftLayerOptions,
  ) {
    this.#zeros = new Float32Array(target.model.width)
    if (!options.sharesCache) this.#cache = new DraftCache(context)
    context.keepHiddenStates("outputs")
    this.active = true
  }

  get active(): boolean {
    return this.#active
  }

  set active(isActive: boolean) {
    if (isActive === this.#active) return
    this.#active = isActive
    this.target.keepHiddenStates(isActive ? (this.#cache ? "all" : "outputs") : "none")
    for (const id of this.#backlogs.keys()) this.#cache?.clear(id)
    this.#backlogs.clear()
  }

  canDraft(sequenceId: number): boolean {
    return this.lastHiddenState(sequenceId) !== undefined
  }

  lastHiddenState(sequenceId: number): Float32Array | undefined {
    return this.#backlogs.get(sequenceId)?.hiddenStates.at(-1)
  }

  /** Known only for the positions that are still in the backlog, and the one after them. */
  hiddenStateBefore(sequenceId: number, position: number): Float32Array | undefined {
    const backlog = this.#backlogs.get(sequenceId)
    return backlog?.hiddenStates[position - backlog.start]
  }

  /** Adds the batch that the model has just evaluated to the backlogs. */
  record(batch: readonly BatchEntry[]): void {
    if (!this.#active) return
    const { width } = this.target.model
    const keptOf = ({ tokens, outputs }: BatchEntry): number => (this.#cache ? tokens.length : outputs)
    const count = batch.reduce((sum, entry) => sum + keptOf(entry), 0)
    const states = count > 0 ? this.target.hiddenStates(count).slice() : this.#zeros
    let offset = 0
    for (const entry of batch) {
      const skipped = entry.tokens.length - keptOf(entry)
      const backlog = this.#backlogEndingAt(entry.sequenceId, entry.position + skipped)
      for (const token of entry.tokens.slice(skipped)) {
        backlog.tokens.push(token)
        backlog.hiddenStates.push(states.subarray(offset, offset + width))
        offset += width
      }
    }
  }

  /** Follows a sequence that was rewound to `length`. A checkpoint gives the hidden state of its last token. */
  truncate(sequenceId: number, length: number, hiddenState?: Float32Array): void {
    if (!this.#active) return
    const backlog = this.#backlogs.get(sequenceId)
    const kept = length - (backlog?.start ?? 0)
    if (backlog && kept >= 0 && kept <= backlog.tokens.length) {
      backlog.tokens.length = kept
      backlog.hiddenStates.length = kept + 1
      backlog.hiddenStates[kept] ??= hiddenState
      return
    }
    this.#cache?.truncate(sequenceId, length)
    this.#backlogs.set(sequenceId, emptyBacklog(length, hiddenState))
  }

  /** Gives an empty sequence all that the layers have of another. The caller then truncates it. */
  async fork(sourceId: number, targetId: number): Promise<void> {
    const source = this.#backlogs.get(sourceId)
    if (!source) return
    await this.#read([sourceId])
    this.#cache?.share(sourceId, targetId, source.start)
    this.#backlogs.set(targetId, emptyBacklog(source.start, source.hiddenStates[0]))
  }

  async readCache(
    sequenceId: number,
    allocate: (bytes: number) => HostBuffer,
  ): Promise<HostBuffer | undefined> {
    if (!this.#backlogs.has(sequenceId)) return undefined
    await this.#read([sequenceId])
    return this.#cache?.read(sequenceId, allocate)
  }

  /** Loads what `readCache` gave into an empty sequence. The caller then truncates it. */
  async writeCache(sequenceId: number, state: HostBuffer | undefined): Promise<void> {
    if (!state || !this.#cache || !this.#active) return
    await this.#cache.write(sequenceId, state)
    this.#backlogs.set(sequenceId, emptyBacklog(this.#cache.end(sequenceId)))
  }

  async catchUp(tolerated = SHORT_BACKLOG): Promise<void> {
    this.#cache?.removeDrafts()
    for (const [id, backlog] of this.#backlogs) if (backlog.tokens.length > tolerated) await this.#read([id])
  }

  async draft(requests: readonly DraftRequest[], depth: number): Promise<number[][]> {
    const drafts = requests.map((): number[] => [])
    const { width } = this.target.model
    let batch = await this.#firstBatch(requests)
    const positions = batch.map(({ position, tokens }) => position + tokens.length - 1)
    for (const [at, { sequenceId }] of requests.entries())
      this.#cache?.markDraft(sequenceId, positions[at] as number)
    for (let ahead = 0; ahead < depth; ahead++) {
      const rows = await this.context.decode(batch)
      const outputs = batch[0]?.outputs ?? 1
      const states = this.context.hiddenStates(requests.length * outputs)
      batch = requests.map(({ sequenceId, guess }, at) => {
        const token = guess(rows[at]?.at(-1) as Logits, ahead)
        drafts[at]?.push(token)
        const position = (positions[at] as number) + (this.#cache ? ahead + 1 : 0)
        const end = (at + 1) * outputs * width
        return {
          sequenceId,
          position,
          tokens: [token],
          outputs: 1,
          hiddenStates: [states.subarray(end - width, end)],
        }
      })
    }
    return drafts
  }

  /**
   * The first batch of a draft: each sequence's next token. Every token in it must be an output, because for most
   * architectures llama.cpp returns the hidden states of a batch's first tokens when asked for those of its outputs. So
   * a backlog joins this batch only if it is short and the only one. Any other gets a pass of its own.
   */
  async #firstBatch(requests: readonly DraftRequest[]): Promise<ContextEntry[]> {
    const backlogs = requests.map(({ sequenceId }) => this.#backlogs.get(sequenceId) as Backlog)
    const joins =
      backlogs.length === 1 && backlogs.every(({ tokens }) => tokens.length < this.options.maxRows)
    await this.#read(joins ? [] : requests.map(({ sequenceId }) => sequenceId))
    return requests.map(({ sequenceId, nextToken }, at) => {
      const backlog = backlogs[at] as Backlog
      const { position, tokens, hiddenStates = [] } = this.#take(sequenceId, backlog, backlog.tokens.length)
      return {
        sequenceId,
        position,
        tokens: [...tokens, nextToken],
        outputs: tokens.length + 1,
        hiddenStates: [...hiddenStates, backlog.hiddenStates[0] ?? this.#zeros],
      }
    })
  }

  /** Empties these sequences' backlogs. On a GPU, the last batch is still running when this resolves. */
  async #read(sequenceIds: readonly number[]): Promise<void> {
    this.#cache?.removeDrafts()
    const backlogs = [...this.#backlogs].filter(([id]) => sequenceIds.includes(id))
    while (backlogs.some(([, { tokens }]) => tokens.length > 0)) {
      let room = this.context.batchSize
      const batch = backlogs.flatMap(([id, backlog]) => {
        const count = Math.min(room, backlog.tokens.length)
        room -= count
        return count > 0 ? [this.#take(id, backlog, count)] : []
      })
      if (this.#cache) await this.context.start(batch)
    }
  }

  /** Moves a backlog's first tokens into an entry of a batch. */
  #take(sequenceId: number, backlog: Backlog, count: number): ContextEntry {
    const position = backlog.start
    const tokens = backlog.tokens.splice(0, count)
    const hiddenStates = backlog.hiddenStates.splice(0, count).map((state) => state ?? this.#zeros)
    backlog.start += count
    // The remaining hidden state is a view, which would keep its whole batch's states in memory, so it is copied.
    if (backlog.tokens.length === 0) backlog.hiddenStates[0] = backlog.hiddenStates[0]?.slice()
    return { sequenceId, position, tokens, outputs: 0, hiddenStates }
  }

  #backlogEndingAt(sequenceId: number, position: number): Backlog {
    this.truncate(sequenceId, position)
    return this.#backlogs.get(sequenceId) as Backlog
  }
}
