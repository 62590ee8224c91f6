import type { Context, ContextEntry } from "../../llama/context.js"
import type { HostBuffer } from "../../llama/host-buffer.js"
import type { Logits } from "../../sampling/logits.js"
import type { BatchEntry, DraftLayers, DraftRequest } from "../runner.js"

/** Up to this many unread tokens of a sequence wait until it drafts again. */
const SHORT_BACKLOG = 64

/** The tokens of one sequence that the model has evaluated, and the draft layers have yet to read. */
interface Backlog {
  /** The first one's position, which is where the layers' cache ends. */
  start: number
  tokens: number[]
  /** The hidden state before each token, and then the one after the last. Undefined where it was lost. */
  hiddenStates: (Float32Array | undefined)[]
}

function emptyBacklog(start: number, hiddenState?: Float32Array): Backlog {
  return { start, tokens: [], hiddenStates: [hiddenState] }
}

/**
 * Runs draft layers, in a context of their own. They read each token beside the model's hidden state of the token
 * before it, and so predict the token after it. To go further, they read their own guess and hidden state.
 *
 * Nothing here can change an answer. A gap in what they have read only makes their guesses worse.
 */
export class EmbeddedDraftLayers implements DraftLayers {
  readonly #backlogs = new Map<number, Backlog>()
  /** Stands for a hidden state that was lost, and for the one before a sequence's first token. */
  readonly #zeros: Float32Array
  #active = false

  /** Gemma 4's layers attend to the model's own KV cache. With `sharesCache` they read no tokens, and keep nothing. */
  constructor(
    private readonly target: Context,
    private readonly context: Context,
    private readonly sharesCache: boolean,
  ) {
    this.#zeros = new Float32Array(target.model.width)
    context.keepHiddenStates("outputs")
    this.active = true
  }

  get active(): boolean {
    return this.#active
  }

  set active(isActive: boolean) {
    if (isActive === this.#active) return
    this.#active = isActive
    this.target.keepHiddenStates(isActive ? (this.sharesCache ? "outputs" : "all") : "none")
    for (const id of this.#backlogs.keys()) this.#removeFromCache(id, 0)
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

  /** Takes note of the batch that the model has just evaluated. */
  record(batch: readonly BatchEntry[]): void {
    if (!this.#active) return
    const { width } = this.target.model
    const keptOf = ({ tokens, outputs }: BatchEntry): number => (this.sharesCache ? outputs : tokens.length)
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
    this.#removeFromCache(sequenceId, length)
    // llama.cpp takes no gap in a sequence's positions, though it may start at any.
    if (this.#cacheEnd(sequenceId) !== length) this.#removeFromCache(sequenceId, 0)
    this.#backlogs.set(sequenceId, emptyBacklog(length, hiddenState))
  }

  /** Gives an empty sequence all that the layers have of another. The caller then truncates it. */
  async fork(sourceId: number, targetId: number): Promise<void> {
    const source = this.#backlogs.get(sourceId)
    if (!source) return
    await this.#read([sourceId])
    if (!this.sharesCache) this.context.memory.share(sourceId, targetId, source.start)
    this.#backlogs.set(targetId, emptyBacklog(source.start, source.hiddenStates[0]))
  }

  async readCache(
    sequenceId: number,
    allocate: (bytes: number) => HostBuffer,
  ): Promise<HostBuffer | undefined> {
    if (!this.#backlogs.has(sequenceId) || this.sharesCache) return undefined
    await this.#read([sequenceId])
    return this.context.memory.read(sequenceId, "whole", allocate)
  }

  /** Loads what `readCache` gave into an empty sequence. The caller then truncates it. */
  async writeCache(sequenceId: number, cache: HostBuffer | undefined): Promise<void> {
    if (!cache || !this.#active) return
    if (!(await this.context.memory.write(sequenceId, "whole", cache))) this.#removeFromCache(sequenceId, 0)
    this.#backlogs.set(sequenceId, emptyBacklog(this.#cacheEnd(sequenceId)))
  }

  async catchUp(): Promise<void> {
    for (const [id, backlog] of this.#backlogs)
      if (backlog.tokens.length > SHORT_BACKLOG) await this.#read([id])
  }

  async draft(requests: readonly DraftRequest[], depth: number): Promise<number[][]> {
    const drafts = requests.map((): number[] => [])
    let batch = await this.#firstBatch(requests)
    const positions = batch.map(({ position }) => position)
    try {
      for (let ahead = 0; ahead < depth; ahead++) {
        const rows = await this.context.decode(batch)
        const states = this.context.hiddenStates(requests.length)
        const width = states.length / requests.length
        batch = requests.map(({ sequenceId, guess }, at) => {
          const token = guess(rows[at]?.[0] as Logits, ahead)
          drafts[at]?.push(token)
          const position = (positions[at] as number) + (this.sharesCache ? 0 : ahead + 1)
          const hiddenStates = [states.subarray(at * width, (at + 1) * width)]
          return { sequenceId, position, tokens: [token], outputs: 1, hiddenStates }
        })
      }
    } finally {
      for (const [at, { sequenceId }] of requests.entries())
        this.#removeFromCache(sequenceId, positions[at] as number)
    }
    return drafts
  }

  /**
   * Each sequence's next token. The backlog gets a pass of its own, because most architectures' draft layers give
   * the hidden states of a batch's first tokens where those of its outputs are asked for.
   */
  async #firstBatch(requests: readonly DraftRequest[]): Promise<ContextEntry[]> {
    await this.#read(requests.map(({ sequenceId }) => sequenceId))
    return requests.map(({ sequenceId, nextToken }) => {
      const { start, hiddenStates } = this.#backlogs.get(sequenceId) as Backlog
      return {
        sequenceId,
        position: start,
        tokens: [nextToken],
        outputs: 1,
        hiddenStates: [hiddenStates[0] ?? this.#zeros],
      }
    })
  }

  /** Empties these sequences' backlogs. On a GPU, the last batch is still running when this resolves. */
  async #read(sequenceIds: readonly number[]): Promise<void> {
    const backlogs = [...this.#backlogs].filter(([id]) => sequenceIds.includes(id))
    while (backlogs.some(([, { tokens }]) => tokens.length > 0)) {
      let room = this.context.batchSize
      const batch = backlogs.flatMap(([id, backlog]) => {
        const count = Math.min(room, backlog.tokens.length)
        room -= count
        return count > 0 ? [this.#take(id, backlog, count)] : []
      })
      if (!this.sharesCache) await this.context.start(batch)
    }
  }

  /** Moves a backlog's first tokens into an entry of a batch. */
  #take(sequenceId: number, backlog: Backlog, count: number): ContextEntry {
    const position = backlog.start
    const tokens = backlog.tokens.splice(0, count)
    const hiddenStates = backlog.hiddenStates.splice(0, count).map((state) => state ?? this.#zeros)
    backlog.start += count
    // The one that stays would keep its whole batch's states in memory.
    if (backlog.tokens.length === 0) backlog.hiddenStates[0] = backlog.hiddenStates[0]?.slice()
    return { sequenceId, position, tokens, outputs: 0, hiddenStates }
  }

  #backlogEndingAt(sequenceId: number, position: number): Backlog {
    this.truncate(sequenceId, position)
    return this.#backlogs.get(sequenceId) as Backlog
  }

  #cacheEnd(sequenceId: number): number {
    return this.context.memory.newestPosition(sequenceId) + 1
  }

  #removeFromCache(sequenceId: number, from: number): void {
    if (!this.sharesCache) this.context.memory.remove(sequenceId, from)
  }
}
