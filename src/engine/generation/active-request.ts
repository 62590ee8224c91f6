import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { StreamChunk, Usage } from "../../../adapters/internal/response.js"
import type { ReplyWriter } from "../../../adapters/stream/reply-writer.js"
import type { TraceEvent } from "../../telemetry/events.js"
import type { Assignment } from "../cache/prefix-cache.js"
import type { TokenizedPrompt } from "../prompt/prompt-tokenizer.js"
import type { Job } from "../scheduler/job.js"
import { describeCacheMiss } from "./cache-miss.js"
import { ChoiceJob, type JobParent } from "./choice-job.js"
import { Completion, type CompletionModel, type CompletionPlan } from "./completion.js"
import { ProgressReporter } from "./prompt-progress.js"
import type { WrittenTokens } from "./written-tokens.js"

/**
 * After the first token, chunks are sent at most this often. Each write wakes the server and the client. On a
 * CPU they then take a core from one of llama.cpp's threads, and the other threads wait for that one.
 */
const FLUSH_MS = 40

/** Where a request's response goes. */
export interface ResponseChannel {
  /** The tokens that were already sent, if the request is resumed after the model's process died. */
  readonly written?: WrittenTokens
  /** `tokens` are those that were sampled since the last write. */
  write(chunks: StreamChunk[], tokens: WrittenTokens): void
  fail(error: unknown): void
  onTrace?(trace: TraceEvent): void
  /** Starts the watchdog's timer for one token. The returned function stops it. */
  watchToken?(): () => void
}

export interface ActiveRequestOptions {
  request: InternalRequest
  /** One for each prompt. A request has several only if it gives a list of raw prompts. */
  plans: readonly CompletionPlan[]
  /** Whose prefix cache it uses. */
  owner: string
  model: CompletionModel
  /** Whether prefill pauses at every prompt boundary, or only at the end of the system prompt. */
  needsCheckpoints: boolean
  reply: ReplyWriter
  response: ResponseChannel
}

/** One request inside the engine. It has a job for each choice, and joins their output into one reply. */
export class ActiveRequest {
  readonly jobs: Job[]
  cancelled = false
  readonly #usage: Usage
  #unfinishedJobs: number
  #buffered: StreamChunk[] = []
  /** The tokens behind the chunks that have yet to be sent. */
  #unsentTokens: WrittenTokens = {}
  #sentContent = false
  #lastFlushAt = 0
  #startedAt?: number
  #firstTokenAt?: number
  #progress?: ProgressReporter

  constructor(private readonly options: ActiveRequestOptions) {
    const { request, plans, response } = options
    const { choices = 1 } = request.settings
    const inputTokens = plans.reduce((sum, { prompt }) => sum + prompt.tokens.length, 0)
    this.#usage = { inputTokens, outputTokens: 0, cacheReadTokens: 0 }
    this.jobs = plans.flatMap((plan, at) =>
      Array.from({ length: choices }, (_, copy) => this.#createJob(plan, at * choices + copy, copy)),
    )
    this.#unfinishedJobs = this.jobs.length
    // A resumed request's jobs have just replayed the tokens from before the crash, and the client has those chunks
    // already.
    this.options.reply.take()
    this.#unsentTokens = {}
    response.onTrace?.({
      type: "trace",
      sent: { kind: "prompt", text: plans.map(({ prompt }) => prompt.text()).join("\n\n") },
      phases: [["queue", Date.now()]],
    })
  }

  get done(): boolean {
    return this.#unfinishedJobs === 0
  }

  /** Sends the chunks that its jobs have written, unless it sent some a moment ago. */
  flush(): void {
    const chunks = this.options.reply.take()
    const progress = this.#progress?.take(this.#firstTokenAt !== undefined || this.done)
    // The step that ends prefill also writes the first token, which must follow the last report.
    if (progress) chunks.splice(chunks[0]?.type === "start" ? 1 : 0, 0, progress)
    this.#buffered.push(...chunks)
    if (this.#buffered.length === 0 || this.cancelled) return
    const now = performance.now()
    if (this.#sentContent && !this.done && now - this.#lastFlushAt < FLUSH_MS) return
    this.#sentContent ||= this.#buffered.some(({ type }) => type === "part-delta")
    this.#lastFlushAt = now
    this.options.response.write(this.#buffered.splice(0), this.#unsentTokens)
    this.#unsentTokens = {}
  }

  /** `copy` counts the choices of one prompt, and `index` those of the whole reply. */
  #createJob(plan: CompletionPlan, index: number, copy: number): Job {
    const { request, owner, model, needsCheckpoints, reply, response } = this.options
    const { prompt, settings } = plan
    const choice = reply.choice(index)
    // Each copy has its own seed, or they would all be the same.
    const seed = settings.seed === undefined || settings.seed === -1 ? undefined : settings.seed + copy
    const active = this
    const parent: JobParent = {
      get cancelled() {
        return active.cancelled
      },
      owner,
      needsCheckpoints,
      watchToken: response.watchToken,
      createCompletion: () => {
        const completion = new Completion({ ...plan, settings: { ...settings, seed } }, choice, model)
        this.#unsentTokens[index] = []
        if (this.#startedAt === undefined) this.#startReply(prompt)
        if (request.prompt?.echo) choice.write("text", prompt.text())
        return completion
      },
      onStart: (assignment) => copy === 0 && this.#recordCacheUse(prompt, assignment),
      onToken: (token) => {
        if (this.#firstTokenAt === undefined)
          response.onTrace?.({ type: "trace", phases: [["decode", Date.now()]] })
        this.#firstTokenAt ??= performance.now()
        this.#unsentTokens[index] ??= []
        this.#unsentTokens[index].push(token)
      },
      onDraft: (drafted, accepted) => {
        this.#usage.draftTokens = (this.#usage.draftTokens ?? 0) + drafted
        this.#usage.acceptedDraftTokens = (this.#usage.acceptedDraftTokens ?? 0) + accepted
      },
      onEnd: (completion, error) => this.#onJobEnd(completion, error),
    }
    return new ChoiceJob(plan, parent, response.written?.[index])
  }

  #recordCacheUse(prompt: TokenizedPrompt, { slot, source, shared, beganAt, divergence }: Assignment): void {
    const { request, model, response } = this.options
    const usage = this.#usage
    const reused = Math.min(slot.tokens.length, prompt.tokens.length)
    usage.cacheReadTokens = (usage.cacheReadTokens ?? 0) + reused
    if (request.settings.returnProgress && !response.written?.[0]?.length)
      this.#progress ??= new ProgressReporter(slot, prompt.tokens.length)
    const miss = divergence && describeCacheMiss(divergence, prompt, request.messages, model.vocabulary)
    if (miss) usage.cacheMiss = { token: miss.token, path: miss.path }
    response.onTrace?.({
      type: "trace",
      phases: [
        ["cache", beganAt],
        ["prefill", Date.now()],
      ],
      cache: {
        prompt: prompt.tokens.length,
        reused,
        shared,
        source: request.settings.cachePrompt === false ? "off" : source,
        divergence: miss && { path: miss.path, ...miss.excerpts },
      },
    })
  }

  #startReply(prompt: TokenizedPrompt): void {
    const { request, reply } = this.options
    this.#startedAt = performance.now()
    reply.start({ usage: { ...this.#usage } })
    for (const name of request.settings.annotations ?? []) {
      if (name === "formatted_prompt") reply.emit({ type: "annotation", name, value: prompt.text() })
      if (name === "token_ids") reply.emit({ type: "annotation", name, value: prompt.tokens })
    }
  }

  #onJobEnd(completion: Completion | undefined, error: unknown): void {
    const { reply, response } = this.options
    const usage = this.#usage
    usage.outputTokens += completion?.outputTokens ?? 0
    if (completion?.thinkingTokens)
      usage.reasoningTokens = (usage.reasoningTokens ?? 0) + completion.thinkingTokens
    if (error !== undefined && !this.cancelled) {
      this.cancelled = true
      response.fail(error)
    }
    if (--this.#unfinishedJobs > 0 || this.cancelled) return
    const now = performance.now()
    const firstTokenAt = this.#firstTokenAt ?? now
    reply.usage = {
      ...usage,
      prefillMs: firstTokenAt - (this.#startedAt ?? now),
      decodeMs: now - firstTokenAt,
    }
    reply.end()
  }
}
