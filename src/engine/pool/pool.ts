import { EventEmitter, once } from "node:events"
import { ProxyError } from "../../../adapters/internal/errors.js"
import type { ModelCard } from "../../../adapters/routes.js"
import type { LocalModelStatus, RequestContext } from "../../backend.js"
import { availableMemory } from "../memory.js"
import type { ModelFacts } from "../process/protocol.js"
import { Queues } from "./request-counts.js"

type Asker = Partial<Pick<RequestContext, "signal" | "failIfBusy">>

/** A model in memory, in a process of its own. */
export interface Running {
  readonly facts: Pick<ModelFacts, "vram" | "ramBytes" | "device" | "sequences">
  readonly alive: boolean
  close(): Promise<void>
}

/** What the pool knows of a model before it is loaded. */
export interface Loadable<Instance extends Running> {
  readonly name: string
  readonly bytes: number
  readonly pinned: boolean
  load(): Promise<Instance>
}

export interface Lease<Instance> {
  instance: Instance
  /** `keepSeconds` replaces the usual idle time. A negative number keeps the model loaded. */
  release(keepSeconds?: number): void
}

interface Resident {
  instance: Running
  users: number
  lastUsed: number
  /** Another model waits for its memory, so new requests wait behind that one. */
  leaving: boolean
  timer?: NodeJS.Timeout
  untilMs?: number
}

export interface PoolSettings {
  /** Zero keeps models loaded. */
  idleMs: number
  maxLoaded?: number
  /** How many requests may wait for one model. */
  queue: number
  note(message: string): void
}

/** Room beyond a model's weights, for its smallest useful context. */
const HEADROOM = 1.25
const LONGEST_TIMER_MS = 2 ** 31 - 1

/** Decides which models are in memory. It loads on demand, and never unloads one that a request is using. */
export class ModelPool {
  readonly #residents = new Map<Loadable<Running>, Resident>()
  readonly #events = new EventEmitter().setMaxListeners(0)
  /** Loads and unloads take turns, since each fits itself to the memory that the others have left. */
  #turn: Promise<unknown> = Promise.resolve()
  #closed = false
  readonly #queues = new Queues()
  readonly #retired = new WeakSet<Loadable<Running>>()

  /** An edited configuration replaces the settings. */
  constructor(public settings: PoolSettings) {}

  statusOf(model: Loadable<Running>): LocalModelStatus {
    const facts = this.#living(model)?.instance.facts
    const demand = this.#queues.demand(model)
    const running = Math.min(demand, facts?.sequences ?? 0)
    return {
      state: facts ? "loaded" : demand > 0 ? "loading" : "unloaded",
      device: facts?.device,
      memoryBytes: facts && ((facts.vram?.used ?? 0) + (facts.ramBytes ?? 0) || model.bytes),
      running,
      queued: demand - running,
    }
  }

  stateOf(model: Loadable<Running>): ModelCard["loaded"] {
    const resident = this.#living(model)
    return resident && { untilMs: resident.untilMs, vramBytes: resident.instance.facts.vram?.used }
  }

  async lease<Instance extends Running>(
    model: Loadable<Instance>,
    { signal, failIfBusy }: Asker = {},
  ): Promise<Lease<Instance>> {
    const ready = this.#living(model)
    const leave = this.#queues.join(
      model,
      ready?.instance.facts.sequences ?? 1,
      failIfBusy ? 0 : this.settings.queue,
    )
    try {
      const resident =
        ready && !ready.leaving
          ? this.#hold(ready)
          : await this.#inTurn(async () => this.#hold(await this.#load(model, signal)))
      return {
        instance: resident.instance as Instance,
        release: (keepSeconds) => {
          leave()
          this.#release(model, resident, keepSeconds && keepSeconds * 1000)
        },
      }
    } catch (error) {
      leave()
      throw error
    }
  }

  async use<Instance extends Running, Result>(
    model: Loadable<Instance>,
    asker: Asker | undefined,
    work: (instance: Instance) => Promise<Result>,
  ): Promise<Result> {
    const { instance, release } = await this.lease(model, asker)
    return work(instance).finally(() => release())
  }

  async setLoaded(model: Loadable<Running>, loaded: boolean): Promise<void> {
    if (loaded || this.#living(model)) (await this.lease(model)).release(loaded ? undefined : 0)
  }

  /** For a model that the configuration no longer has. It goes as soon as its last request has ended. */
  retire(model: Loadable<Running>): Promise<void> {
    this.#retired.add(model)
    return this.#inTurn(() => this.#vacate(model, "the configuration has changed"))
  }

  async close(): Promise<void> {
    this.#closed = true
    await Promise.all([...this.#residents.keys()].map((model) => this.#unload(model)))
  }

  #living(model: Loadable<Running>): Resident | undefined {
    const resident = this.#residents.get(model)
    return resident?.instance.alive ? resident : undefined
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(work)
    this.#turn = result.catch(() => {})
    return result
  }

  #hold(resident: Resident): Resident {
    clearTimeout(resident.timer)
    resident.users++
    return resident
  }

  #release(model: Loadable<Running>, resident: Resident, keepMs = this.settings.idleMs || -1): void {
    resident.lastUsed = performance.now()
    if (--resident.users > 0) return
    this.#events.emit("idle")
    if (this.#retired.has(model)) return void this.retire(model)
    resident.untilMs =
      model.pinned || keepMs < 0 || keepMs > LONGEST_TIMER_MS ? undefined : Date.now() + keepMs
    if (resident.untilMs === undefined) return
    const unloadIfIdle = async (): Promise<void> => {
      if (resident.users === 0 && this.#residents.get(model) === resident)
        await this.#unload(model, "it is idle")
    }
    resident.timer = setTimeout(() => this.#inTurn(unloadIfIdle), keepMs).unref()
  }

  async #load(model: Loadable<Running>, signal: AbortSignal | undefined): Promise<Resident> {
    const loaded = this.#living(model)
    if (loaded) return loaded
    if (this.#closed) throw new ProxyError("overloaded", "The server is shutting down")
    signal?.throwIfAborted()
    for (const other of this.#residents.keys()) if (!this.#living(other)) await this.#unload(other)
    while (this.#crowded(model) && (await this.#evictOne(model)));
    for (;;) {
      try {
        const resident: Resident = {
          instance: await model.load(),
          users: 0,
          lastUsed: performance.now(),
          leaving: false,
        }
        this.#residents.set(model, resident)
        return resident
      } catch (error) {
        const short = error instanceof ProxyError && error.details.code === "out_of_memory"
        if (!short || !(await this.#evictOne(model))) throw error
      }
    }
  }

  #crowded({ bytes }: Loadable<Running>): boolean {
    const residents = [...this.#residents]
    if (residents.length >= (this.settings.maxLoaded ?? Number.POSITIVE_INFINITY)) return true
    const onGpu = residents.flatMap(([, { instance }]) => instance.facts.vram ?? [])
    const [first] = onGpu
    if (first) return bytes * HEADROOM > first.total - onGpu.reduce((sum, { used }) => sum + used, 0)
    // Weights are mapped from their files, so the system counts their memory as available.
    return bytes * HEADROOM > availableMemory() - residents.reduce((sum, [other]) => sum + other.bytes, 0)
  }

  /** Unloads the least needed model, once its requests have ended. False if all are pinned. */
  async #evictOne(newcomer: Loadable<Running>): Promise<boolean> {
    const [victim] = [...this.#residents]
      .filter(([model]) => !model.pinned)
      .sort(([, a], [, b]) => Math.sign(a.users) - Math.sign(b.users) || a.lastUsed - b.lastUsed)
    if (victim) await this.#vacate(victim[0], `${newcomer.name} needs the room`)
    return victim !== undefined
  }

  async #vacate(model: Loadable<Running>, reason: string): Promise<void> {
    const resident = this.#residents.get(model)
    if (!resident) return
    resident.leaving = true
    while (resident.users > 0) await once(this.#events, "idle")
    await this.#unload(model, reason)
  }

  async #unload(model: Loadable<Running>, reason?: string): Promise<void> {
    const resident = this.#residents.get(model)
    this.#residents.delete(model)
    clearTimeout(resident?.timer)
    await resident?.instance.close()
    if (reason) this.settings.note(`Unloaded ${model.name}: ${reason}`)
  }
}
