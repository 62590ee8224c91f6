import { ProxyError } from "../../../adapters/internal/errors.js"
import type { ModelCard } from "../../../adapters/routes.js"
import type { LocalModelStatus, RequestContext } from "../../backend.js"
import { LoadFailures } from "./load-failures.js"
import type { ModelInstance, PoolEntry, PooledModel } from "./pooled-model.js"
import { type DeferredTurn, Precedence } from "./precedence.js"
import { RequestCounts } from "./request-counts.js"
import { chooseVictim, fitsBeside } from "./room.js"
import { WaitingRequests } from "./waiting-requests.js"

type LeaseOptions = Partial<Pick<RequestContext, "signal" | "failIfBusy" | "emit" | "caller">>

/** The use of a model, which stays loaded until `release` is called. */
export interface Lease<Instance> {
  instance: Instance
  /** Set for a caller who gives way. The work must use it in place of the request's own signal. */
  signal?: AbortSignal
  /** `keepSeconds` replaces the usual idle time. A negative number keeps the model loaded. */
  release(keepSeconds?: number): void
}

export interface PoolSettings {
  /** How long an unused model stays loaded. Zero means for ever. */
  idleMs: number
  maxLoaded?: number
  /** How many requests may wait for one model. */
  maxQueued: number
  log(message: string): void
}

const LONGEST_TIMER_MS = 2 ** 31 - 1

const shuttingDown = (): ProxyError => new ProxyError("overloaded", "The server is shutting down")

/**
 * Decides which models are in memory. It loads on demand, and never unloads a model that a request is using.
 * Nothing holds a lock while it waits: after every change, `#dispatch` starts whatever has become possible.
 */
export class ModelPool {
  readonly #loaded = new Map<PooledModel, PoolEntry>()
  /** In the order in which the models were first asked for. */
  readonly #waiting = new Map<PooledModel, WaitingRequests>()
  readonly #unloading = new Set<Promise<void>>()
  #loading?: { model: PooledModel; abort: AbortController; done: Promise<void> }
  readonly #requests = new RequestCounts()
  readonly #precedence = new Precedence()
  readonly #failures = new LoadFailures()
  readonly #retired = new WeakSet<PooledModel>()
  #closed = false
  #hasEvicted = false

  /** An edited configuration replaces the settings. */
  constructor(
    public settings: PoolSettings,
    /** Called when a model's last lease has ended. */
    private readonly onModelIdle?: () => void,
  ) {}

  /** Whether the pool is idle, and the next model to load is likely to evict another. */
  get awaitsSwap(): boolean {
    const isFull = this.#loaded.size >= (this.settings.maxLoaded ?? Number.POSITIVE_INFINITY)
    const isBusy = this.#waiting.size > 0 || [...this.#loaded.values()].some(({ leases }) => leases > 0)
    return (isFull || this.#hasEvicted) && !isBusy && !this.#loading && !this.#closed
  }

  statusOf(model: PooledModel): LocalModelStatus {
    const info = this.#alive(model)?.instance.info
    const requests = this.#requests.of(model)
    const running = Math.min(requests, info?.sequences ?? 0)
    return {
      state: info ? "loaded" : requests > 0 ? "loading" : "unloaded",
      device: info?.device,
      memoryBytes: info && ((info.vram?.used ?? 0) + (info.ramBytes ?? 0) || model.bytes || undefined),
      running,
      queued: requests - running,
    }
  }

  /** The `loaded` field of the model's card. */
  loadedStateOf(model: PooledModel): ModelCard["loaded"] {
    const loaded = this.#alive(model)
    return loaded && { untilMs: loaded.untilMs, vramBytes: loaded.instance.info.vram?.used }
  }

  /**
   * Loads the model if need be. Throws at once if its queue is full, or if it failed to load a moment ago. A caller who
   * gives way first waits until no other is using any model.
   */
  async lease<Instance extends ModelInstance>(
    model: PooledModel<Instance>,
    options: LeaseOptions = {},
  ): Promise<Lease<Instance>> {
    const { signal, caller, failIfBusy } = options
    const deferred = signal && caller?.givesWay ? await this.#awaitQuiet(model, signal) : undefined
    const endTurn = deferred?.end ?? this.#precedence.interrupt()
    // The requests that are giving way take no place in the queue.
    const maxQueued = this.#precedence.deferredCount + (failIfBusy ? 0 : this.settings.maxQueued)
    try {
      const loaded = await this.#acquire(model, deferred?.signal ?? signal, maxQueued, options.emit)
      return {
        instance: loaded.instance as Instance,
        signal: deferred?.signal,
        release: (keepSeconds) => {
          this.#requests.remove(model)
          this.#endLease(model, loaded, keepSeconds && keepSeconds * 1000)
          endTurn()
        },
      }
    } catch (error) {
      endTurn()
      throw error
    }
  }

  /** Holds a lease while `work` runs. */
  async use<Instance extends ModelInstance, Result>(
    model: PooledModel<Instance>,
    options: LeaseOptions | undefined,
    work: (instance: Instance, signal?: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const { instance, signal, release } = await this.lease(model, options)
    return work(instance, signal).finally(() => release())
  }

  async setLoaded(model: PooledModel, loaded: boolean): Promise<void> {
    if (loaded || this.#alive(model)) (await this.lease(model)).release(loaded ? undefined : 0)
  }

  /** Unloads a model that has left the configuration, as soon as its last request has ended. */
  retire(model: PooledModel): void {
    this.#retired.add(model)
    this.#dispatch()
  }

  /** Unloads every model now, also those that are leased or still loading. */
  async close(): Promise<void> {
    this.#closed = true
    for (const model of this.#waiting.keys()) this.#takeWaiting(model)?.fail(shuttingDown())
    this.#loading?.abort.abort()
    await this.#loading?.done
    for (const model of this.#loaded.keys()) this.#unload(model)
    await Promise.all(this.#unloading)
  }

  #alive(model: PooledModel): PoolEntry | undefined {
    const loaded = this.#loaded.get(model)
    return loaded?.instance.alive ? loaded : undefined
  }

  #hasRoomFor(model: PooledModel, maxLoaded = Number.POSITIVE_INFINITY): boolean {
    const most = Math.min(maxLoaded, this.settings.maxLoaded ?? Number.POSITIVE_INFINITY)
    return this.#loaded.size === 0 || (this.#loaded.size < most && fitsBeside(model, this.#loaded))
  }

  /** A wait can outlast the model's configuration. The job then sends its line again, to the model as it now is. */
  async #awaitQuiet(model: PooledModel, signal: AbortSignal): Promise<DeferredTurn> {
    const needsSwap = (): boolean =>
      !this.#retired.has(model) && !this.#alive(model) && !this.#hasRoomFor(model)
    const turn = await this.#precedence.awaitQuiet(signal, needsSwap)
    if (!this.#retired.has(model)) return turn
    turn.end()
    throw new ProxyError("overloaded", `The configuration of ${model.name} has changed`, { failure: "none" })
  }

  async #acquire(
    model: PooledModel,
    signal: AbortSignal | undefined,
    maxQueued: number,
    emit: LeaseOptions["emit"],
  ): Promise<PoolEntry> {
    if (this.#closed) throw shuttingDown()
    signal?.throwIfAborted()
    this.#failures.throwIfRecent(model)
    this.#requests.add(model, this.#alive(model)?.instance.info.sequences ?? 1, maxQueued)
    emit?.({ type: "trace", phases: [[this.#alive(model) ? "queue" : "load", Date.now()]] })
    const loaded = await this.#waitFor(model, signal).catch((error: unknown) => {
      this.#requests.remove(model)
      throw error
    })
    emit?.({ type: "trace", phases: [["prepare", Date.now()]] })
    return loaded
  }

  #waitFor(model: PooledModel, signal: AbortSignal | undefined): Promise<PoolEntry> {
    const waiting =
      this.#waiting.get(model) ??
      new WaitingRequests(() => {
        this.#waiting.delete(model)
        this.#dispatch()
      })
    this.#waiting.set(model, waiting)
    const granted = waiting.wait(signal)
    this.#dispatch()
    return granted
  }

  #takeWaiting(model: PooledModel): WaitingRequests | undefined {
    const waiting = this.#waiting.get(model)
    this.#waiting.delete(model)
    return waiting
  }

  #endLease(model: PooledModel, loaded: PoolEntry, keepMs = this.settings.idleMs || -1): void {
    loaded.lastUsed = performance.now()
    if (--loaded.leases > 0 || this.#loaded.get(model) !== loaded) return
    const staysLoaded = model.pinned || keepMs < 0 || keepMs > LONGEST_TIMER_MS
    loaded.untilMs = staysLoaded ? undefined : Date.now() + keepMs
    if (!staysLoaded) loaded.idleTimer = setTimeout(() => this.#unload(model, "it is idle"), keepMs).unref()
    this.#dispatch()
    this.onModelIdle?.()
  }

  /**
   * Only the model that has waited longest may evict others. A later one may overtake it if there is room, unless the
   * later one was itself evicted for the first. So each overtakes a limited number of times, and none starves.
   */
  #dispatch(): void {
    for (const [model, { instance, leases }] of this.#loaded) {
      if (!instance.alive) this.#unload(model)
      else if (leases === 0 && this.#retired.has(model)) this.#unload(model, "the configuration has changed")
    }
    let first: WaitingRequests | undefined
    for (const [model, waiting] of this.#waiting) {
      const loaded = this.#loaded.get(model)
      if (first?.victims.has(model) && (first.overdue || !loaded?.leases)) continue
      if (loaded) this.#takeWaiting(model)?.grant(loaded)
      else {
        first ??= waiting
        this.#workTowardsLoading(model, waiting, { mayEvict: waiting === first })
      }
    }
  }

  #workTowardsLoading(
    model: PooledModel,
    waiting: WaitingRequests,
    { mayEvict }: { mayEvict: boolean },
  ): void {
    // A load continues after its clients disconnect, since they may retry. It is aborted once another model needs to
    // load.
    if (this.#loading && !this.#waiting.has(this.#loading.model)) this.#loading.abort.abort()
    // A model sizes its context from the free memory, so no other may be loading or unloading meanwhile.
    if (this.#loading || this.#unloading.size > 0) return
    const hasRoom = this.#hasRoomFor(model, waiting.maxLoaded)
    const victim = hasRoom ? undefined : chooseVictim(this.#loaded, waiting.victims)
    if (!victim) return this.#load(model)
    if (!mayEvict) return
    waiting.victims.add(victim)
    this.#hasEvicted = true
    if (this.#loaded.get(victim)?.leases === 0) this.#unload(victim, `${model.name} needs the room`)
  }

  #load(model: PooledModel): void {
    const abort = new AbortController()
    const heldBytes = [...this.#loaded.keys()].reduce(
      (sum, one) => sum + (this.statusOf(one).memoryBytes ?? 0),
      0,
    )
    const done = model
      .load(abort.signal, heldBytes)
      .then(
        (instance) => this.#onLoaded(model, instance),
        (error: unknown) => (abort.signal.aborted ? undefined : this.#onLoadFailed(model, error)),
      )
      .then(() => {
        this.#loading = undefined
        this.#dispatch()
      })
    this.#loading = { model, abort, done }
  }

  #onLoaded(model: PooledModel, instance: ModelInstance): void {
    // The load holds the first lease itself. Ending that starts the idle timer if every client has disconnected.
    const loaded = { instance, leases: 1, lastUsed: 0 }
    this.#loaded.set(model, loaded)
    this.#failures.forget(model)
    this.#takeWaiting(model)?.grant(loaded)
    this.#endLease(model, loaded)
  }

  #onLoadFailed(model: PooledModel, error: unknown): void {
    const waiting = this.#waiting.get(model)
    if (waiting && this.#failures.mayNeedRoom(model, error) && chooseVictim(this.#loaded, waiting.victims)) {
      // The estimate of its memory may have been too low, so it is tried again with one model fewer beside it.
      waiting.maxLoaded = this.#loaded.size
      return
    }
    this.#failures.record(model, error)
    this.#takeWaiting(model)?.fail(error)
  }

  #unload(model: PooledModel, reason?: string): void {
    const { instance, idleTimer } = this.#loaded.get(model) as PoolEntry
    this.#loaded.delete(model)
    clearTimeout(idleTimer)
    const closed = instance.close().then(() => {
      this.#unloading.delete(closed)
      if (reason) this.settings.log(`Unloaded ${model.name}: ${reason}`)
      this.#dispatch()
    })
    this.#unloading.add(closed)
  }
}
