import { joinText } from "../../../adapters/internal/parts.js"
import type { InternalRequest, Message } from "../../../adapters/internal/request.js"
import type { StreamChunk, Usage } from "../../../adapters/internal/response.js"
import type { ReplyWriter } from "../../../adapters/stream/reply-writer.js"
import type { TraceEvent } from "../../telemetry/events.js"
import type { Seat } from "../cache/prefix-cache.js"
import type { NativeContext } from "../runners/embedded/native.js"
import type { Task } from "../scheduler/scheduler.js"
import { Generation, type GenerationTools } from "./completion.js"
import type { Planned } from "./planner.js"

/**
 * After the first token, chunks leave this often. Each write wakes the server and the client, which on a
 * CPU take a core from threads that wait for each other.
 */
const FLUSH_MS = 40
/** How many tokens the inspector is shown on each side of a cache miss. */
const EXCERPT = 40

export interface AnswerTools extends GenerationTools {
  context: NativeContext
  /** Whether reading a prompt pauses at every landmark, and not only where the system prompt ends. */
  everyLandmark: boolean
}

export interface Outlet {
  chunks(chunks: StreamChunk[]): void
  fail(error: unknown): void
  onTrace?(trace: TraceEvent): void
}

/** The last message whose text starts at or before an offset of the rendered prompt. */
function messageAt(offset: number, rendered: string, messages: readonly Message[]): string | undefined {
  let [from, path] = [0, messages[0]?.path]
  for (const message of messages) {
    const parts = message.parts.flatMap((part) => (part.type === "tool-result" ? part.content : [part]))
    const at = rendered.indexOf(joinText(parts).trim().split("\n")[0]?.slice(0, 60) || "\0", from)
    if (at > offset) break
    if (at >= 0) [from, path] = [at + 1, message.path]
  }
  return path
}

/** One request inside the engine: a task for each of its choices, and the one reply that they write. */
export class Answer {
  readonly tasks: Task[]
  cancelled = false
  readonly #usage: Usage
  #open: number
  #sentContent = false
  #lastFlush = 0
  #held: StreamChunk[] = []
  #began?: number
  #firstToken?: number

  constructor(
    private readonly request: InternalRequest,
    planned: readonly Planned[],
    owner: string,
    private readonly reply: ReplyWriter,
    private readonly tools: AnswerTools,
    private readonly outlet: Outlet,
  ) {
    const { choices = 1 } = request.settings
    const inputTokens = planned.reduce((sum, { input }) => sum + input.tokens.length, 0)
    this.#usage = { inputTokens, outputTokens: 0, cacheReadTokens: 0 }
    this.tasks = planned.flatMap((one, at) =>
      Array.from({ length: choices }, (_, copy) => this.#task(one, owner, at * choices + copy, copy)),
    )
    this.#open = this.tasks.length
    outlet.onTrace?.({
      type: "trace",
      sent: { kind: "prompt", text: planned.map(({ input }) => input.text()).join("\n\n") },
    })
  }

  get done(): boolean {
    return this.#open === 0
  }

  flush(): void {
    this.#held.push(...this.reply.take())
    if (this.#held.length === 0 || this.cancelled) return
    const now = performance.now()
    if (this.#sentContent && !this.done && now - this.#lastFlush < FLUSH_MS) return
    this.#sentContent ||= this.#held.some(({ type }) => type === "part-delta")
    this.#lastFlush = now
    this.outlet.chunks(this.#held.splice(0))
  }

  #task({ input, plan }: Planned, owner: string, index: number, copy: number): Task {
    const { settings } = plan
    const choice = this.reply.choice(index)
    const seed = settings.seed === undefined || settings.seed === -1 ? undefined : settings.seed + copy
    const wanted = input.landmarks.filter(([, kind]) => this.tools.everyLandmark || kind === "system")
    const answer = this
    let generation: Generation | undefined
    return {
      claim: {
        prompt: input.tokens,
        owner,
        reuse: settings.cachePrompt ?? true,
        shiftRuns: settings.cacheReuse && settings.cacheReuse > 0 ? settings.cacheReuse : undefined,
        slot: settings.slot !== undefined && settings.slot >= 0 ? settings.slot : undefined,
      },
      landmarks: new Map(settings.cachePrompt === false ? [] : wanted),
      urgent: input.infill ?? false,
      get cancelled() {
        return answer.cancelled
      },
      begin: (seat) => {
        generation = new Generation({ ...plan, settings: { ...settings, seed } }, choice, this.tools)
        if (copy === 0) this.#seated(input, seat)
        if (this.request.prompt?.echo) choice.write("text", input.text())
      },
      step: (row) => {
        this.#firstToken ??= performance.now()
        return (generation as Generation).step(this.tools.context, row)
      },
      end: (error) => this.#ended(generation, error),
    }
  }

  #seated(input: Planned["input"], { slot, diverged }: Seat): void {
    const usage = this.#usage
    usage.cacheReadTokens = (usage.cacheReadTokens ?? 0) + slot.tokens.length
    if (diverged) {
      const { at, earlier } = diverged
      const text = (tokens: number[], from: number, to: number): string =>
        this.tools.vocabulary.decode(tokens.slice(Math.max(0, from), to))
      const offset = text(input.tokens, 0, at).length
      usage.cacheMiss = { token: at, path: messageAt(offset, input.text(), this.request.messages) }
      const [was = "", now = ""] = [earlier, input.tokens].map((tokens) => text(tokens, at, at + EXCERPT))
      this.outlet.onTrace?.({
        type: "trace",
        divergence: { before: text(input.tokens, at - EXCERPT, at), was, now },
      })
    }
    if (this.#began !== undefined) return
    this.#began = performance.now()
    this.reply.start({ usage: { ...usage } })
    for (const name of this.request.settings.annotations ?? []) {
      if (name === "formatted_prompt") this.reply.emit({ type: "annotation", name, value: input.text() })
      if (name === "token_ids") this.reply.emit({ type: "annotation", name, value: input.tokens })
    }
  }

  #ended(generation: Generation | undefined, error: unknown): void {
    generation?.dispose()
    const usage = this.#usage
    usage.outputTokens += generation?.written ?? 0
    if (generation?.thinkingTokens)
      usage.reasoningTokens = (usage.reasoningTokens ?? 0) + generation.thinkingTokens
    if (error !== undefined && !this.cancelled) {
      this.cancelled = true
      this.outlet.fail(error)
    }
    if (--this.#open > 0 || this.cancelled) return
    const now = performance.now()
    const firstToken = this.#firstToken ?? now
    this.reply.usage = { ...usage, prefillMs: firstToken - (this.#began ?? now), decodeMs: now - firstToken }
    this.reply.end()
  }
}
