import pLimit from "p-limit"
import { ProxyError } from "../../../adapters/internal/errors.js"
import type { ModelCard } from "../../../adapters/routes.js"
import type { LocalModelStatus, RequestContext } from "../../backend.js"
import { Notifier } from "../../util/notifier.js"
import { availableMemory, isOutOfMemory } from "../memory.js"
import type { ModelInstance, PooledModel } from "./pooled-model.js"
import { RequestCounts } from "./request-counts.js"

type LeaseOptions = Partial<Pick<RequestContext, "signal" | "failIfBusy">>

/** The use of a model, which stays loaded until `release` is called. */
export interface Lease<Instance> {
  instance: Instance
  /** `keepSeconds` replaces the usual idle time. A negative number keeps the model loaded. */
  release(keepSeconds?: number): void
}

interface LoadedModel {
  instance: ModelInstance
  leases: number
  lastUsed: number
  /** It will be unloaded when its leases end, so it takes no new ones. */
  draining: boolean
  idleTimer?: NodeJS.Timeout
  /** When the idle timer fires, in Unix milliseconds. */
  untilMs?: number
}

export interface PoolSettings {
  /** How long an unused model stays loaded. Zero means for ever. */
  idleMs: number
  maxLoaded?: number
  /** How many requests may wait for one model. */
  maxQueued: number
  log(message: string): void
}

/** A model needs about this many times the size of its weights, with its smallest useful context. */
const HEADROOM = 1.25
const LONGEST_TIMER_MS = 2 ** 31 - 1

/** Decides which models are in memory. It loads on demand, and never unloads a model that a request is using. */
export class ModelPool {
  readonly #loaded = new Map<PooledModel, LoadedModel>()
  readonly #requests = new RequestCounts()
  readonly #retired = new WeakSet<PooledModel>()
  /** One load or unload runs at a time, because a model sizes its context by the memory that is free. */
  readonly #exclusively = pLimit(1)
  readonly #lastLeaseEnded = new Notifier()
  #closed = false

  /** An edited configuration replaces the settings. */
  constructor(public settings: PoolSettings) {}

  statusOf(model: PooledModel): LocalModelStatus {
    const info = this.#alive(model)?.instance.info
    const requests = this.#requests.of(model)
    const running = Math.min(requests, info?.sequences ?? 0)
    return {
      state: info ? "loaded" : requests > 0 ? "loading" : "unloaded",
      device: info?.device,
      memoryBytes: info && ((info.vram?.used ?? 0) + (info.ramBytes ?? 0) || model.bytes),
      running,
      queued: requests - running,
    }
  }

  /** The `loaded` field of the model's card. */
  loadedStateOf(model: PooledModel): ModelCard["loaded"] {
    const loaded = this.#alive(model)
    return loaded && { untilMs: loaded.untilMs, vramBytes: loaded.instance.info.vram?.used }
  }

  /** Loads the model if need be. Throws at once if its queue is full. */
  async lease<Instance extends ModelInstance>(
    model: PooledModel<Instance>,
    { signal, failIfBusy }: LeaseOptions = {},
  ): Promise<Lease<Instance>> {
    const ready = this.#alive(model)
    this.#requests.add(model, ready?.instance.info.sequences ?? 1, failIfBusy ? 0 : this.settings.maxQueued)
    try {
      const loaded =
        ready && !ready.draining
          ? this.#addLease(ready)
          : await this.#exclusively(async () => this.#addLease(await this.#load(model, signal)))
      return {
        instance: loaded.instance as Instance,
        release: (keepSeconds) => {
          this.#requests.remove(model)
          this.#endLease(model, loaded, keepSeconds && keepSeconds * 1000)
        },
      }
    } catch (error) {
      this.#requests.remove(model)
      throw error
    }
  }

  /** Holds a lease while `work` runs. */
  async use<Instance extends ModelInstance, Result>(
    model: PooledModel<Instance>,
    options: LeaseOptions | undefined,
    work: (instance: Instance) => Promise<Result>,
  ): Promise<Result> {
    const { instance, release } = await this.lease(model, options)
    return work(instance).finally(() => release())
  }

  async setLoaded(model: PooledModel, loaded: boolean): Promise<void> {
    if (loaded || this.#alive(model)) (await this.lease(model)).release(loaded ? undefined : 0)
  }

  /** Unloads a model that the configuration no longer has, as soon as its last request has ended. */
  retire(model: PooledModel): Promise<void> {
    this.#retired.add(model)
    return this.#exclusively(() => this.#drainAndUnload(model, "the configuration has changed"))
  }

  /** Unloads every model now, also those that are leased. */
  async close(): Promise<void> {
    this.#closed = true
    await Promise.all([...this.#loaded.keys()].map((model) => this.#unload(model)))
  }

  #alive(model: PooledModel): LoadedModel | undefined {
    const loaded = this.#loaded.get(model)
    return loaded?.instance.alive ? loaded : undefined
  }

  #addLease(loaded: LoadedModel): LoadedModel {
    clearTimeout(loaded.idleTimer)
    loaded.idleTimer = undefined
    loaded.leases++
    return loaded
  }

  #endLease(model: PooledModel, loaded: LoadedModel, keepMs = this.settings.idleMs || -1): void {
    loaded.lastUsed = performance.now()
    if (--loaded.leases > 0) return
    this.#lastLeaseEnded.notify()
    if (this.#retired.has(model)) return void this.retire(model)
    const staysLoaded = model.pinned || keepMs < 0 || keepMs > LONGEST_TIMER_MS
    loaded.untilMs = staysLoaded ? undefined : Date.now() + keepMs
    if (staysLoaded) return
    const unloadIfIdle = async (): Promise<void> => {
      // This may have waited behind another model's load, and a request may have used this one meanwhile.
      if (loaded.idleTimer === timer && this.#loaded.get(model) === loaded)
        await this.#unload(model, "it is idle")
    }
    const timer = setTimeout(() => this.#exclusively(unloadIfIdle), keepMs).unref()
    loaded.idleTimer = timer
  }

  async #load(model: PooledModel, signal: AbortSignal | undefined): Promise<LoadedModel> {
    const already = this.#alive(model)
    if (already) return already
    if (this.#closed) throw new ProxyError("overloaded", "The server is shutting down")
    signal?.throwIfAborted()
    for (const other of this.#loaded.keys()) if (!this.#alive(other)) await this.#unload(other)
    while (this.#lacksRoomFor(model) && (await this.#evictOneFor(model)));
    for (;;) {
      try {
        const instance = await model.load()
        const loaded: LoadedModel = { instance, leases: 0, lastUsed: performance.now(), draining: false }
        this.#loaded.set(model, loaded)
        return loaded
      } catch (error) {
        // The estimate of its memory was too low, so it is tried again with more room.
        if (!isOutOfMemory(error) || !(await this.#evictOneFor(model))) throw error
      }
    }
  }

  #lacksRoomFor({ bytes }: PooledModel): boolean {
    const loaded = [...this.#loaded]
    if (loaded.length >= (this.settings.maxLoaded ?? Number.POSITIVE_INFINITY)) return true
    const onGpu = loaded.flatMap(([, { instance }]) => instance.info.vram ?? [])
    const [first] = onGpu
    if (first) return bytes * HEADROOM > first.total - onGpu.reduce((sum, { used }) => sum + used, 0)
    // Weights are mapped from their files, so the system counts their memory as available.
    return bytes * HEADROOM > availableMemory() - loaded.reduce((sum, [other]) => sum + other.bytes, 0)
  }

  /** Unloads the least recently used model, and prefers an idle one. False if all are pinned. */
  async #evictOneFor(incoming: PooledModel): Promise<boolean> {
    const [victim] = [...this.#loaded]
      .filter(([model]) => !model.pinned)
      .sort(([, a], [, b]) => Math.sign(a.leases) - Math.sign(b.leases) || a.lastUsed - b.lastUsed)
    if (victim) await this.#drainAndUnload(victim[0], `${incoming.name} needs the room`)
    return victim !== undefined
  }

  async #drainAndUnload(model: PooledModel, reason: string): Promise<void> {
    const loaded = this.#loaded.get(model)
    if (!loaded) return
    loaded.draining = true
    while (loaded.leases > 0) await this.#lastLeaseEnded.wait()
    await this.#unload(model, reason)
  }

  async #unload(model: PooledModel, reason?: string): Promise<void> {
    const loaded = this.#loaded.get(model)
    this.#loaded.delete(model)
    clearTimeout(loaded?.idleTimer)
    await loaded?.instance.close()
    if (reason) this.settings.log(`Unloaded ${model.name}: ${reason}`)
  }
}
