import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import type { EmbeddingRequest, InternalRequest } from "../../../adapters/internal/request.js"
import type { EmbeddingResponse, StreamChunk } from "../../../adapters/internal/response.js"
import type { ModelCard } from "../../../adapters/routes.js"
import type { MediaRules } from "../../../adapters/transform/quirks.js"
import { unixTime } from "../../../adapters/util/ids.js"
import type { LocalBackend, LocalModelStatus, RequestContext } from "../../backend.js"
import { type BackendId, nameOf } from "../../backend-id.js"
import type { Progress } from "../../models/store.js"
import { within } from "../../util/timers.js"
import { size } from "../terminal.js"

/** After a failure, requests do not cause another try for this long. */
const RETRY_AFTER_MS = 3000
/** A request waits this long for a try that it caused, which is enough to find a file that has appeared. */
const WAIT_MS = 1000
const STARTED = unixTime()

/** Gets a model's files, and makes its backend. */
export type Prepare = (progress: Progress, signal: AbortSignal) => Promise<LocalBackend>

/**
 * Stands in for a local model whose files are missing or on their way, and refuses its requests. Once they are there,
 * `onReady` puts the model's own backend in its place.
 */
export class AwaitedBackend implements LocalBackend {
  readonly kind = "local"
  readonly id: BackendId
  readonly name: string
  readonly protocol = undefined
  failure?: { error: unknown; at: number }
  #preparing?: Promise<LocalBackend>
  #progress = "it has just begun"
  readonly #abort = new AbortController()

  constructor(
    model: string,
    private readonly contextSize: number | undefined,
    private readonly prepare: Prepare,
    private readonly onReady: (backend: LocalBackend) => void,
  ) {
    this.id = { owner: "local", model }
    this.name = nameOf(this.id)
  }

  /** Starts a try, or joins the one in progress. */
  obtain(shown?: Progress): Promise<LocalBackend> {
    this.#preparing ??= this.#try(shown)
    return this.#preparing
  }

  /** Ends its download, which a later one resumes. */
  cancel(): void {
    this.#abort.abort()
  }

  get isCancelled(): boolean {
    return this.#abort.signal.aborted
  }

  async *generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    yield* (await this.#backend()).generate(request, context)
  }

  async countTokens(request: InternalRequest, context: RequestContext): Promise<number> {
    return (await this.#backend()).countTokens(request, context)
  }

  async mediaRules(request: InternalRequest, context: RequestContext): Promise<MediaRules> {
    return (await this.#backend()).mediaRules(request, context)
  }

  async embed(request: EmbeddingRequest, context: RequestContext): Promise<EmbeddingResponse> {
    return (await this.#backend()).embed(request, context)
  }

  /** An explicit request to load the model waits for its download. */
  async setLoaded(loaded: boolean): Promise<void> {
    if (loaded) await (await this.obtain().catch(this.#refuse)).setLoaded(true)
  }

  async status(): Promise<LocalModelStatus> {
    const state = this.failure ? "unavailable" : "downloading"
    return { state, detail: this.#detail, running: 0, queued: 0 }
  }

  async describe(): Promise<Omit<ModelCard, "name">> {
    return { owner: "local", created: STARTED, contextSize: this.contextSize }
  }

  get #detail(): string {
    return this.failure ? messageOf(this.failure.error) : this.#progress
  }

  /** The model's own backend, if a new try finds its files quickly. */
  async #backend(): Promise<LocalBackend> {
    const retrying = this.#retry()
    return (retrying && (await within(WAIT_MS, retrying))) ?? this.#refuse()
  }

  #retry(): Promise<LocalBackend | undefined> | undefined {
    if (!this.failure || performance.now() - this.failure.at < RETRY_AFTER_MS) return undefined
    return this.obtain().catch(() => undefined)
  }

  readonly #refuse = (): never => {
    void this.#retry()
    const [what, code] = this.failure
      ? ["is unavailable", "model_unavailable"]
      : ["is still downloading", "model_downloading"]
    const details = { code, retryAfter: "30" }
    throw new ProxyError("overloaded", `The model ${this.id.model} ${what}: ${this.#detail}`, details)
  }

  readonly rerank = this.#refuse
  readonly forward = this.#refuse
  readonly local = this.#refuse

  async #try(shown: Progress | undefined): Promise<LocalBackend> {
    const progress: Progress = (label) => {
      const show = shown?.(label)
      return (done, total) => {
        this.failure = undefined
        this.#progress = `${Math.floor((100 * done) / (total || 1))}% of ${size(total)}`
        show?.(done, total)
      }
    }
    try {
      const backend = await this.prepare(progress, this.#abort.signal)
      this.onReady(backend)
      return backend
    } catch (error) {
      this.failure = { error, at: performance.now() }
      this.#preparing = undefined
      throw error
    }
  }
}
