import { readFile, writeFile } from "node:fs/promises"
import { DiskCache } from "../../src/engine/cache/disk.js"
import { scratchFolder } from "../support/processes.js"

export const MEMORIES = {
  plain: { kind: "plain", shiftable: true },
  "sliding-window": { kind: "window", size: 64 },
  hybrid: { kind: "recurrent" },
}

/** Different tokens for each name, and a name's longer text extends its shorter one. */
export const text = (name, length) => Array.from({ length }, (_, at) => name.charCodeAt(0) * 10_000 + at)

/** The token that the fake model writes next. It depends on every earlier token, and on their order. */
export const tokenAfter = (tokens) => tokens.reduce((hash, token) => (hash * 31 + token + 1) % 9973, 0)

export const openDisk = (folder = scratchFolder()) =>
  DiskCache.open({ folder, maxBytes: 1e9, maxAgeMs: 1e9 }, folder, "fake")

const tokensOf = (cells) => cells.map((cell) => cell?.token)
const same = (a, b) => a.length === b.length && a.every((token, at) => token === b[at])

class FakeSequence {
  /** By position: `{token, owner, approximate}`. A removed token leaves a hole. */
  cells = []
  /** The first position that the sliding-window layers still hold. */
  oldest = 0
  /** An operation failed part-way, so that only `clear` makes it usable again. */
  corrupt = false
  /** Set by the test, and stamped on each token that is computed here. */
  owner = ""

  constructor(id, runner) {
    this.id = id
    this.runner = runner
  }

  get tokens() {
    return tokensOf([...this.cells])
  }

  clear() {
    Object.assign(this, { cells: [], oldest: 0, corrupt: false })
  }

  remove(start, end) {
    const { memory } = this.runner
    this.runner.require(
      memory.kind !== "recurrent" || start === 0 || start >= this.cells.length,
      "a hybrid model was rewound without a checkpoint",
    )
    if (end === undefined) this.cells = this.cells.slice(0, start)
    else this.cells.fill(undefined, start, end)
    return true
  }

  shift(start, end, delta) {
    this.runner.require(this.runner.memory.shiftable, "this model's tokens cannot be shifted")
    const moved = this.cells.slice(start, end)
    this.cells.fill(undefined, start, end)
    for (const [at, cell] of moved.entries()) {
      this.runner.require(!this.cells[start + delta + at], "a token was shifted onto another")
      this.cells[start + delta + at] = { ...cell, approximate: true }
    }
  }

  oldestPosition() {
    return this.oldest
  }

  async checkpoint() {
    const { runner, tokens, oldest } = this
    const checkpoint = {
      restore: async (id, length) => {
        const target = runner.sequences[id]
        runner.require(runner.checkpoints.has(checkpoint), "a disposed checkpoint was restored")
        runner.require(
          same(target.tokens.slice(0, length), tokens),
          "a checkpoint of other tokens was restored",
        )
        target.corrupt = runner.failures.delete("restore")
        Object.assign(target, { cells: target.cells.slice(0, length), oldest })
        return !target.corrupt
      },
      dispose: () =>
        runner.require(runner.checkpoints.delete(checkpoint), "a checkpoint was disposed of twice"),
    }
    runner.checkpoints.add(checkpoint)
    return checkpoint
  }

  copyFrom(source, length) {
    this.runner.require(this.cells.length === 0, "a state was copied into a sequence that was not empty")
    this.runner.require(!source.corrupt && source.cells.length === length, "a wrong state was copied")
    this.corrupt = true
    return this.runner.perform("copy", () => {
      // A sliding window goes through a checkpoint, which has only what the window still needs.
      const oldest = Math.max(source.oldest, length - this.runner.window)
      Object.assign(this, { cells: [...source.cells], oldest, corrupt: false })
    })
  }

  save(path, tokens) {
    return this.runner.perform("save", () => {
      this.runner.require(!this.corrupt && same(this.tokens, tokens), "a state was saved under other tokens")
      // Like llama.cpp, it writes only what the window still needs.
      const oldest = Math.max(this.oldest, tokens.length - this.runner.window)
      return writeFile(path, JSON.stringify({ cells: this.cells, oldest }))
    })
  }

  load(path) {
    this.runner.require(this.cells.length === 0, "a file was loaded into a sequence that was not empty")
    this.corrupt = true
    return this.runner.perform("load", async () => {
      Object.assign(this, JSON.parse(await readFile(path, "utf8")), { corrupt: false })
      return this.tokens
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
    // llama.cpp's window cache has some room to spare, so a short rewind needs no checkpoint.
    this.oldest = Math.max(this.oldest, cells.length - 2 * runner.window)
  }
}

/**
 * A runner with no model. It refuses each use for which llama.cpp would give wrong logits, abort or be slow.
 * The engine catches some errors, so refusals are also listed in `violations`, which tests must check.
 */
export class FakeRunner {
  violations = []
  /** Add "decode", "copy", "save", "load" or "restore" to make the next such operation fail. */
  failures = new Set()
  /** Those not yet disposed of. */
  checkpoints = new Set()
  /** For each batch, the number of tokens that each sequence had in it. */
  batches = []
  #logits = new Map()
  #nextRow = 0
  #working = false

  constructor({ memory = MEMORIES.plain, sequences = 2, batchSize = 512, onCpu = true, onDecode } = {}) {
    Object.assign(this, { memory, batchSize, onCpu, onDecode, contextSize: 8192 })
    this.window = memory.size ?? Number.POSITIVE_INFINITY
    this.sequences = Array.from({ length: sequences }, (_, id) => new FakeSequence(id, this))
  }

  require(condition, violation) {
    if (condition) return
    this.violations.push(violation)
    throw new Error(violation)
  }

  async perform(operation, work) {
    this.require(!this.#working, "two operations overlap")
    this.#working = true
    try {
      await new Promise(setImmediate)
      if (this.failures.delete(operation)) throw new Error(`${operation} failed`)
      return await work()
    } finally {
      this.#working = false
    }
  }

  async decode(batch) {
    const size = batch.reduce((sum, { tokens }) => sum + tokens.length, 0)
    const isInOrder = batch.every(({ sequenceId }, at) => at === 0 || sequenceId > batch[at - 1].sequenceId)
    this.require(size > 0 && size <= this.batchSize, `a batch has ${size} tokens`)
    this.require(isInOrder, "a batch's sequences are out of order")
    this.#logits.clear()
    this.batches.push(Object.fromEntries(batch.map(({ sequenceId, tokens }) => [sequenceId, tokens.length])))
    this.onDecode?.(size)
    try {
      return await this.perform("decode", () => batch.map((entry) => this.#evaluate(entry)))
    } catch (error) {
      for (const { sequenceId } of batch) this.sequences[sequenceId].corrupt = true
      throw error
    }
  }

  sample(row) {
    this.require(this.#logits.has(row), "logits were read that the last batch did not produce")
    return this.#logits.get(row)
  }

  #evaluate({ sequenceId, position, tokens, logitsAt }) {
    const sequence = this.sequences[sequenceId]
    sequence.append(position, tokens)
    return logitsAt.map((at) => {
      this.require(at >= 0 && at < tokens.length, "logits were asked for outside the batch")
      this.#logits.set(this.#nextRow, tokenAfter(sequence.tokens.slice(0, position + at + 1)))
      return this.#nextRow++
    })
  }
}
