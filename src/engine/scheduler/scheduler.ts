import { setImmediate as nextTurn } from "node:timers/promises"
import { type Claim, type PrefixCache, type Seat, WORTH_SAVING } from "../cache/prefix-cache.js"
import type { Slot } from "../cache/slot.js"
import { commonLength } from "../prompt/probe.js"
import { BATCH_SIZE } from "../runners/embedded/load.js"
import type { NativeContext } from "../runners/embedded/native.js"

/** A place in a prompt at which its state is kept. */
export type Landmark = "system" | "turn" | "step"

/** One answer to compute. */
export interface Task {
  readonly claim: Claim
  /** By token count. */
  readonly landmarks: Map<number, Landmark>
  /** It goes ahead of the others, as fill-in-the-middle must to be of any use. */
  readonly urgent: boolean
  readonly cancelled: boolean
  begin(seat: Seat): void
  /** Samples from a row of logits. Returns the token to feed back, or `undefined` at the end. */
  step(row: number): Promise<number | undefined>
  /** Called once, however the task ends. */
  end(error?: unknown): void
}

interface Running {
  task: Task
  slot: Slot
  /** The sampled token that waits to be evaluated. Unset while the prompt is being read. */
  next?: number
}

/**
 * How long a step of prompt reading should take. It delays a cancellation, and every running answer,
 * but the smallest chunks are read about a tenth more slowly.
 */
const STEP_MS = { alone: 1000, shared: 150 }
/** On a CPU, llama.cpp's fast attention kernel needs this many tokens. */
const SMALLEST_CHUNK = 64
/** From about here on, attention is most of the work. */
const DEEP = 4096
const IDLE_SAVE_MS = 2000

/** One loop steps every running task together, so that their tokens share each pass over the weights. */
export class Scheduler {
  #queue: Task[] = []
  #running: Running[] = []
  #wake?: () => void
  #tokensPerMs = 0
  #closing = false
  readonly #loop: Promise<void>

  constructor(
    private readonly context: NativeContext,
    private readonly cache: PrefixCache,
    private readonly onCpu: boolean,
    private readonly afterStep: () => void,
  ) {
    this.#loop = this.#run()
  }

  submit(tasks: readonly Task[]): void {
    this.#queue = [...this.#queue, ...tasks].sort((a, b) => Number(b.urgent) - Number(a.urgent))
    this.#wake?.()
  }

  /** Finishes what is running and saves what is unsaved. */
  close(): Promise<void> {
    this.#closing = true
    this.#wake?.()
    return this.#loop
  }

  async #run(): Promise<void> {
    for (;;) {
      for (const running of this.#running) if (running.task.cancelled) this.#retire(running)
      if (this.#queue.length > 0) await this.#admit()
      if (this.#running.length > 0) await this.#step()
      this.afterStep()
      if (this.#running.length > 0 || this.#queue.length > 0) continue
      if (!this.#closing) await this.#sleep(IDLE_SAVE_MS)
      while (this.#queue.length === 0 && (await this.cache.saveOne()));
      if (this.#queue.length > 0) continue
      if (this.#closing) return
      await this.#sleep()
    }
  }

  async #sleep(ms?: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined
    await new Promise<void>((resolve) => {
      this.#wake = resolve
      if (ms) timer = setTimeout(resolve, ms)
    })
    clearTimeout(timer)
    // Requests that arrived together are then seated together.
    await nextTurn()
  }

  async #admit(): Promise<void> {
    for (const task of [...this.#queue]) {
      if (!task.cancelled && (this.cache.idleSlots(task.claim).length === 0 || this.#follows(task))) continue
      this.#queue = this.#queue.filter((other) => other !== task)
      if (task.cancelled) {
        task.end()
        continue
      }
      const seat = await this.cache.seat(task.claim)
      await this.#padTail(seat.slot, task)
      const running = { task, slot: seat.slot }
      // llama.cpp evaluates sequences together only where their ids are in order.
      this.#running = [...this.#running, running].sort((a, b) => a.slot.id - b.slot.id)
      try {
        task.begin(seat)
      } catch (error) {
        this.#retire(running, error)
      }
    }
  }

  /** Deep in a conversation, a tail that is just too short for the fast kernel is quicker if it is made longer. */
  async #padTail(slot: Slot, { claim }: Task): Promise<void> {
    const tail = claim.prompt.length - slot.tokens.length
    const from = claim.prompt.length - SMALLEST_CHUNK
    const slow =
      this.onCpu && slot.tokens.length > DEEP && tail >= SMALLEST_CHUNK / 2 && tail < SMALLEST_CHUNK
    if (slow && slot.reachable(from) === from) await slot.rewind(from)
  }

  /** Whether a running task is about to compute this one's prefix. It then waits, to take a copy. */
  #follows({ claim }: Task): boolean {
    if (!claim.reuse || !this.cache.canFork) return false
    const available = this.cache.available(claim)
    return this.#running.some(({ task, slot }) => {
      const shared = Math.min(
        commonLength(task.claim.prompt, claim.prompt),
        claim.prompt.length - 1,
        task.claim.prompt.length - 1,
      )
      if (
        task.claim.owner !== claim.owner ||
        shared <= slot.tokens.length ||
        shared - available < WORTH_SAVING / 4
      )
        return false
      if (!task.landmarks.has(shared)) task.landmarks.set(shared, "step")
      return true
    })
  }

  async #step(): Promise<void> {
    const batch = this.#planBatch()
    const size = batch.reduce((sum, { tokens }) => sum + tokens.length, 0)
    const began = performance.now()
    this.context.initBatch(size)
    const rows = batch.map(({ running: { task, slot }, tokens }) => {
      const wanted = slot.tokens.length + tokens.length >= task.claim.prompt.length ? [tokens.length - 1] : []
      return this.context.addToBatch(
        slot.id,
        slot.tokens.length,
        Uint32Array.from(tokens),
        Uint32Array.from(wanted),
      )[0]
    })
    try {
      await this.context.decodeBatch()
    } catch (error) {
      for (const { running } of batch) {
        running.slot.clear()
        this.#retire(running, error)
      }
      return
    }
    if (size >= SMALLEST_CHUNK) this.#tokensPerMs = size / (performance.now() - began)
    for (const [at, { running, tokens }] of batch.entries()) {
      running.slot.tokens.push(...tokens)
      await this.#advance(running, rows[at]).catch((error: unknown) => this.#retire(running, error))
    }
  }

  /** One token of every running answer, and a chunk of the prompt that is nearest to being read. */
  #planBatch(): { running: Running; tokens: readonly number[] }[] {
    const left = ({ task, slot }: Running): number => task.claim.prompt.length - slot.tokens.length
    const readers = this.#running.filter(({ next }) => next === undefined)
    const writers = this.#running.length - readers.length
    const timely = this.#tokensPerMs * (writers > 0 ? STEP_MS.shared : STEP_MS.alone)
    let budget = Math.min(
      BATCH_SIZE - writers,
      Math.max(1, Math.round(timely / SMALLEST_CHUNK)) * SMALLEST_CHUNK,
    )
    const chunks = new Map<Running, readonly number[]>()
    for (const reader of readers.sort(
      (a, b) => Number(b.task.urgent) - Number(a.task.urgent) || left(a) - left(b),
    )) {
      const from = reader.slot.tokens.length
      const pause = Math.min(
        from + left(reader),
        ...[...reader.task.landmarks.keys()].filter((at) => at > from),
      )
      // A short rest is taken along, since on its own it would be slow.
      const room = pause - from < budget + SMALLEST_CHUNK && chunks.size === 0 ? BATCH_SIZE - writers : budget
      const length = Math.min(pause - from, room)
      if (length <= 0 || (chunks.size > 0 && length < pause - from)) break
      chunks.set(reader, reader.task.claim.prompt.slice(from, from + length))
      budget -= length
    }
    return this.#running.flatMap((running) => {
      const tokens = running.next === undefined ? chunks.get(running) : [running.next]
      return tokens ? [{ running, tokens }] : []
    })
  }

  async #advance(running: Running, row: number | undefined): Promise<void> {
    const { task, slot } = running
    if (row !== undefined) {
      running.next = await task.step(row)
      if (running.next === undefined) this.#retire(running)
      return
    }
    const landmark = task.landmarks.get(slot.tokens.length)
    if (landmark) await slot.checkpoint(landmark !== "step")
    if (landmark === "system") await this.cache.share(slot)
  }

  #retire(running: Running, error?: unknown): void {
    this.#running = this.#running.filter((other) => other !== running)
    this.cache.release(running.slot, running.task.claim.reuse)
    running.task.end(error)
  }
}
