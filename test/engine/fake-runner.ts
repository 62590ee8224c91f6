import { readFile, writeFile } from "node:fs/promises"
import { DiskCache } from "../../src/engine/cache/disk.js"
import { scratchFolder } from "../support/processes.js"

export const MEMORIES = {
  plain: { kind: "plain", shiftable: true },
  "sliding-window": { kind: "window", size: 64 },
  hybrid: { kind: "recurrent", snapshots: 3 },
}

/** Different tokens for each name, and a name's longer text extends its shorter one. */
export const text = (name, length) => Array.from({ length }, (_, at) => name.charCodeAt(0) * 10_000 + at)

/** The token that the fake model writes next. It depends on every earlier token, and on their order. */
export const tokenAfter = (tokens) => tokens.reduce((hash, token) => (hash * 31 + token + 1) % 9973, 0)

export const openDisk = (folder = scratchFolder()) =>
  DiskCache.open({ folder, maxBytes: 1e9, maxAgeMs: 1e9 }, folder, "fake")

const tokensOf = (cells) => cells.map((cell) => cell?.token)
const same = (a, b) => a.length === b.length && a.every((token, at) => token === b[at])

class FakeCheckpoint {
  constructor(sequence) {
    this.runner = sequence.runner
    this.tokens = sequence.tokens
    this.oldest = sequence.oldestNeeded
    this.runner.checkpoints.add(this)
  }

  /** Refuses a use with any other tokens than those that it was taken of. */
  check(tokens) {
    this.runner.require(this.runner.checkpoints.has(this), "a disposed checkpoint was used")
    this.runner.require(same(tokens, this.tokens), "a checkpoint of other tokens was used")
  }

  async restore(id, length) {
    const target = this.runner.sequences[id]
    this.check(target.tokens.slice(0, length))
    const corrupt = this.runner.failures.delete("restore")
    target.replace({ cells: target.cells.slice(0, length), oldest: this.oldest, corrupt })
    return !corrupt
  }

  dispose() {
    this.runner.require(this.runner.checkpoints.delete(this), "a checkpoint was disposed of twice")
  }
}

class FakeSequence {
  /** By position: `{token, owner, approximate}`. A removed token leaves a hole. Forks hold the very same objects. */
  cells = []
  /** The first position that the sliding-window layers still hold. */
  oldest = 0
  /** An operation failed part-way, so that only `clear` makes it usable again. */
  corrupt = false
  /** Set by the test, and stamped on each token that is computed here. */
  owner = ""
  /** The shortest length of which a hybrid model has a snapshot. */
  firstSnapshot = Number.POSITIVE_INFINITY

  constructor(id, runner) {
    this.id = id
    this.runner = runner
  }

  get tokens() {
    return tokensOf([...this.cells])
  }

  /** Like llama.cpp's, its checkpoints and files have only what the window still needs. */
  get oldestNeeded() {
    return Math.max(this.oldest, this.cells.length - this.runner.window)
  }

  replace({ cells, oldest = this.oldest, corrupt = this.corrupt }) {
    Object.assign(this, { cells, oldest, corrupt, firstSnapshot: Number.POSITIVE_INFINITY })
  }

  clear() {
    this.replace({ cells: [], oldest: 0, corrupt: false })
  }

  remove(start, end) {
    const hasState = start === 0 || start >= Math.min(this.cells.length, this.firstSnapshot)
    this.runner.require(
      this.runner.memory.kind !== "recurrent" || hasState,
      "a hybrid model was rewound without a checkpoint or a snapshot",
    )
    this.replace({
      cells: end === undefined ? this.cells.slice(0, start) : this.cells.fill(undefined, start, end),
    })
    return true
  }

  shift(start, end, delta) {
    const { runner } = this
    const moved = this.cells.slice(start, end)
    const ofOthers = new Set(runner.sequences.flatMap((other) => (other === this ? [] : other.cells)))
    runner.require(runner.memory.shiftable, "this model's tokens cannot be shifted")
    runner.require(!moved.some((cell) => ofOthers.has(cell)), "a shared cell was shifted")
    this.cells.fill(undefined, start, end)
    for (const [at, cell] of moved.entries()) {
      runner.require(!this.cells[start + delta + at], "a token was shifted onto another")
      this.cells[start + delta + at] = { ...cell, approximate: true }
    }
  }

  oldestPosition() {
    return this.oldest
  }

  checkpoint() {
    this.runner.require(!this.corrupt, "a checkpoint was taken after a failure")
    return this.runner.perform("checkpoint", () => new FakeCheckpoint(this))
  }

  fork(source, length, checkpoint) {
    const { runner } = this
    runner.require(this.cells.length === 0, "a sequence that was not empty became a fork")
    runner.require(!source.corrupt && length <= source.cells.length, "a wrong state was forked")
    runner.require(checkpoint || runner.memory.kind === "plain", "a fork lacks its checkpoint")
    checkpoint?.check(source.tokens.slice(0, length))
    this.corrupt = true
    return runner.perform("fork", () =>
      this.replace({ cells: source.cells.slice(0, length), oldest: checkpoint?.oldest ?? 0, corrupt: false }),
    )
  }

  save(path, length, checkpoint) {
    const { runner } = this
    return runner.perform("save", () => {
      const canTruncate = runner.memory.kind === "plain" || length === this.cells.length
      runner.require(!this.corrupt && length <= this.cells.length, "a wrong state was saved")
      runner.require(checkpoint || canTruncate, "an earlier state was saved without its checkpoint")
      checkpoint?.check(this.tokens.slice(0, length))
      const json = JSON.stringify({
        cells: this.cells,
        length,
        oldest: checkpoint?.oldest ?? this.oldestNeeded,
      })
      const written = Promise.all([writeFile(path, json), runner.writesEnd]).then(() =>
        runner.failIfTold("write"),
      )
      return { written }
    })
  }

  load(path, length) {
    const { runner } = this
    runner.require(this.cells.length === 0, "a file was loaded into a sequence that was not empty")
    this.corrupt = true
    return runner.perform("load", async () => {
      const saved = JSON.parse(await readFile(path, "utf8"))
      runner.require(saved.length === length, "a file was loaded at another length than it was saved at")
      // All that the file holds is loaded before any of it is dropped.
      runner.requireRoom(saved.cells.length)
      this.replace({ cells: saved.cells.slice(0, length), oldest: saved.oldest, corrupt: false })
    })
  }

  append(position, tokens) {
    const { runner, cells } = this
    runner.require(!this.corrupt, "a sequence was used after a failure, without being cleared")
    runner.require(position === cells.length && !cells.includes(undefined), "positions skip or repeat")
    runner.require(position + tokens.length <= runner.contextSize, "the context overflows")
    runner.require(this.oldest <= Math.max(0, position - runner.window), "the sliding window has a gap")
    const approximate = cells.at(-1)?.approximate ?? false
    for (const token of tokens) cells.push({ token, owner: this.owner, approximate })
    if (tokens.length <= runner.memory.snapshots + 1) this.firstSnapshot = position + 1
    // llama.cpp's window cache has some room to spare, so a short rewind needs no checkpoint.
    this.oldest = Math.max(this.oldest, cells.length - 2 * runner.window)
  }
}

/** `isRight(position)` says which tokens they guess rightly. `onDraft(jobs, depth)` is told of each draft. */
class FakeDraftLayers {
  /** The cells whose hidden states they have. */
  #known = new WeakSet()
  #active = true

  constructor(runner, { isRight = () => true, onDraft }) {
    Object.assign(this, { runner, isRight, onDraft })
  }

  get active() {
    return this.#active
  }

  set active(active) {
    this.#active = active
    if (!active) this.#known = new WeakSet()
  }

  read(cells) {
    if (this.#active) for (const cell of cells) this.#known.add(cell)
  }

  canDraft(sequenceId) {
    return this.#known.has(this.runner.sequences[sequenceId].cells.at(-1))
  }

  async catchUp() {}

  draft(requests, depth) {
    const { runner } = this
    runner.require(depth > 0 && requests.length > 0, "an empty draft was asked for")
    this.onDraft?.(requests.length, depth)
    return runner.perform("draft", () => requests.map((request) => this.#draftFor(request, depth)))
  }

  #draftFor({ sequenceId, nextToken, guess }, depth) {
    const { runner } = this
    const tokens = [...runner.sequences[sequenceId].tokens, nextToken]
    runner.require(this.canDraft(sequenceId), "the draft layers lack a hidden state")
    runner.require(tokens.length + depth <= runner.contextSize, "a draft overflows the context")
    for (let ahead = 0; ahead < depth; ahead++)
      tokens.push(guess(runner.rowOf(tokenAfter(tokens) + (this.isRight(tokens.length) ? 0 : 1)), ahead))
    return tokens.slice(-depth)
  }
}

/**
 * A runner with no model. It refuses each use for which llama.cpp would give wrong logits, abort or be slow.
 * The engine catches some errors, so refusals are also listed in `violations`, which tests must check.
 */
export class FakeRunner {
  violations = []
  /** Add "decode", "fork", "save", "write", "load" or "restore" to make the next such operation fail. */
  failures = new Set()
  /** Those not yet disposed of. */
  checkpoints = new Set()
  /** For each batch, the number of tokens that each sequence had in it. */
  batches = []
  /** Set it to a promise to keep files from being complete until that resolves. */
  writesEnd = undefined
  maxRows = { batch: 64, sequence: 32 }
  /** The token that each valid row of logits stands for. */
  #rows = new Map()
  #working = false

  constructor({
    memory = MEMORIES.plain,
    sequences = 2,
    batchSize = 512,
    contextSize = 8192,
    capacity = sequences * contextSize,
    onCpu = true,
    onDecode,
    draftLayers,
  } = {}) {
    Object.assign(this, { memory, batchSize, contextSize, capacity, onCpu, onDecode })
    this.window = memory.size ?? Number.POSITIVE_INFINITY
    this.sequences = Array.from({ length: sequences }, (_, id) => new FakeSequence(id, this))
    this.draftLayers = draftLayers && new FakeDraftLayers(this, draftLayers)
  }

  /** How many cells of the KV cache are taken. */
  get usedCells() {
    return new Set(this.sequences.flatMap(({ cells }) => cells).filter(Boolean)).size
  }

  require(condition, violation) {
    if (condition) return
    this.violations.push(violation)
    throw new Error(violation)
  }

  requireRoom(tokens) {
    const room = this.capacity - tokens
    const unshared = this.sequences.reduce((sum, { cells }) => sum + cells.length, 0)
    this.require(unshared <= room || this.usedCells <= room, "the KV cache overflows")
  }

  failIfTold(operation) {
    if (this.failures.delete(operation)) throw new Error(`${operation} failed`)
  }

  async perform(operation, work) {
    this.require(!this.#working, "two operations overlap")
    this.#working = true
    try {
      await new Promise(setImmediate)
      this.failIfTold(operation)
      return await work()
    } finally {
      this.#working = false
    }
  }

  async decode(batch, whileGpuWorks) {
    const size = batch.reduce((sum, { tokens }) => sum + tokens.length, 0)
    this.#check(batch, size)
    this.#rows.clear()
    for (const sequence of this.sequences) sequence.firstSnapshot = Number.POSITIVE_INFINITY
    this.batches.push(Object.fromEntries(batch.map(({ sequenceId, tokens }) => [sequenceId, tokens.length])))
    this.onDecode?.(size)
    try {
      return await this.perform("decode", async () => {
        if (!this.onCpu) await whileGpuWorks?.()
        return batch.map((entry) => this.#evaluate(entry))
      })
    } catch (error) {
      for (const { sequenceId } of batch) this.sequences[sequenceId].corrupt = true
      throw error
    }
  }

  /** A row of logits that gives this token. Only `sample` can read it. */
  rowOf(token) {
    const row = {}
    this.#rows.set(row, token)
    return row
  }

  sample(row) {
    this.require(this.#rows.has(row), "logits were read that the last batch did not produce")
    return this.#rows.get(row)
  }

  #check(batch, size) {
    const rows = batch.reduce((sum, { outputs }) => sum + outputs, 0)
    this.require(size > 0 && size <= this.batchSize, `a batch has ${size} tokens`)
    this.require(rows <= this.maxRows.batch, `a batch has ${rows} rows of logits`)
    this.requireRoom(size)
    for (const [at, { sequenceId, tokens, outputs }] of batch.entries()) {
      this.require(at === 0 || sequenceId > batch[at - 1].sequenceId, "a batch's sequences are out of order")
      const fitsPass = this.memory.kind !== "recurrent" || tokens.length === size / batch.length
      this.require(fitsPass, "a hybrid model's entries differ in length")
      this.require(
        outputs <= Math.min(tokens.length, this.maxRows.sequence),
        `an entry has ${outputs} rows of logits`,
      )
    }
  }

  #evaluate({ sequenceId, position, tokens, outputs }) {
    const sequence = this.sequences[sequenceId]
    sequence.append(position, tokens)
    this.draftLayers?.read(sequence.cells.slice(position))
    const all = sequence.tokens
    return Array.from({ length: outputs }, (_, at) =>
      this.rowOf(tokenAfter(all.slice(0, all.length - outputs + at + 1))),
    )
  }
}
