import { invalid, ProxyError } from "../../adapters/internal/errors.js"
import type {
  Batch,
  BatchFields,
  BatchFormat,
  BatchLine,
  Outcome,
  Progress,
} from "../../adapters/jobs/batches/batch.js"
import type { JobWrite } from "../../adapters/jobs/jobs.js"
import type { Line, LineReader } from "../../adapters/jobs/line-reader.js"
import { tryParse } from "../../adapters/util/json.js"
import { parseWireJson, stringifyJson } from "../../adapters/util/json-numbers.js"
import { noRoom } from "../storage/resources.js"
import type { Commit } from "../storage/sql/jobs.js"
import { Notifier } from "../util/notifier.js"
import { within } from "../util/timers.js"
import type { HeldJob } from "./held-job.js"
import { Patience } from "./patience.js"

/** How many lines of one batch are in progress at once, and so how many a crash can cause to be sent twice. */
const WIDTH = 8
/** A line that was in progress at two crashes runs alone. At a third it is taken for the cause, and fails. */
const STARTS = { alone: 2, most: 3 }
/** How often a line is sent again to a backend that is down. With back-off, that lasts about 7 minutes. */
const OUTAGE_RETRIES = 12
/** How much one commit holds: in lines, and in characters unless its first line is longer. */
const COMMIT = { lines: 1000, characters: 2_000_000 }

type OpenLine = Progress["open"][number]

interface Result {
  at: number
  outcome: Outcome
  /** Its line in the vendor's format. */
  text: string
}

function parseLine({ bytes }: Line): BatchLine {
  return parseWireJson(new TextDecoder().decode(bytes)) as BatchLine
}

/** JSON has line breaks only between its tokens. A provider's reply that is passed on may be no JSON at all. */
function onOneLine(body: string): string {
  return tryParse(body) === undefined ? JSON.stringify(body) : body.replace(/[\r\n]/g, "")
}

/** JSON allows these in a string, but Python's `splitlines` ends a line at them. */
function escapeLineSeparators(json: string): string {
  return json.replace(
    /[\u0085\u2028\u2029]/g,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )
}

/** The body to send for a line, or the reason why it cannot be sent. */
function requestBodyOf({ body }: BatchLine): string | ProxyError {
  const unsupported = ["stream", "background"].find((field) => body[field])
  if (unsupported) return invalid(unsupported, "cannot be used in a batch")
  try {
    return stringifyJson(body)
  } catch {
    return invalid("body", "is nested too deeply (limits.json_depth)")
  }
}

/**
 * Runs a batch from where it was left. A line is recorded as open before it is sent, and the transaction that appends
 * its result also takes it off that list. So it gets one result, whatever stops this server.
 */
export class BatchRun {
  readonly #fields: BatchFields
  readonly #running = new Set<OpenLine>()
  readonly #finished: Result[] = []
  readonly #changed = new Notifier()
  /** What a line's task threw. The run ends with it, and starts again from its last commit. */
  #thrown?: unknown

  constructor(
    private readonly job: HeldJob,
    private readonly format: BatchFormat,
    private readonly batch: Batch,
    private readonly reader: LineReader,
  ) {
    this.#fields = structuredClone(batch.fields)
  }

  async run(): Promise<void> {
    const { job } = this
    const fields = this.#fields
    do {
      if (Date.now() >= fields.deadlineMs || fields.failure) job.abort()
      const writes = this.#takeResults()
      const starting = job.isStopping ? [] : await this.#openLines()
      if (!(await this.#commit(writes)) && this.#hasLinesLeft()) fields.failure = noRoom().message
      for (const [open, line] of starting) void this.#runLine(open, line)
    } while (await this.#awaitResults())
    if (!this.#hasLinesLeft()) return this.#end()
    const outcome = this.#outcomeOfRest()
    if (!outcome) return void (await this.#commit([], "release"))
    await this.#closeRest(outcome)
    await this.#end()
  }

  #hasLinesLeft(): boolean {
    const { total, counts } = this.#fields
    return Object.values(counts).reduce((sum, count) => sum + count) < total
  }

  /** Resolves to false once nothing is in progress. */
  async #awaitResults(): Promise<boolean> {
    if (this.#running.size === 0 && this.#finished.length === 0) return false
    const untilDeadlineMs = Math.max(this.#fields.deadlineMs - Date.now(), 1000)
    if (this.#finished.length === 0 && !this.#thrown) await within(untilDeadlineMs, this.#changed.wait())
    // Yields to the event loop, so that lines which end together share a commit, and lines which fail at once starve nobody.
    await within(0, undefined)
    if (this.#thrown) throw this.#thrown
    return true
  }

  /** Chooses the lines to start next: first those that an earlier run left open. */
  async #openLines(): Promise<[OpenLine, Line][]> {
    const { progress } = this.#fields
    const isIdle = (open: OpenLine): boolean =>
      !this.#running.has(open) && !this.#finished.some(({ at }) => at === open.at)
    const crashesOf = (open: OpenLine): number => (isIdle(open) ? open.starts : open.starts - 1)
    const suspects = progress.open.filter((open) => crashesOf(open) >= STARTS.alone)
    const resumed = (suspects.length > 0 ? suspects.slice(0, 1) : progress.open).filter(isIdle)
    const starting: [OpenLine, Line][] = []
    for (const open of resumed) starting.push([open, (await this.reader.lineFrom(open.at)) as Line])
    while (suspects.length === 0 && progress.open.length < WIDTH) {
      const next = await this.#openNextLine()
      if (!next) break
      starting.push(next)
    }
    for (const [open] of starting) open.starts++
    return starting
  }

  async #openNextLine(): Promise<[OpenLine, Line] | undefined> {
    const { progress } = this.#fields
    const line = await this.reader.lineFrom(progress.next)
    if (!line) return undefined
    const open = { at: line.at, starts: 0 }
    progress.open.push(open)
    progress.next = line.next
    return [open, line]
  }

  async #runLine(open: OpenLine, line: Line): Promise<void> {
    this.#running.add(open)
    try {
      const parsed = parseLine(line)
      const outcome = await this.#answer(parsed, open.starts)
      if (outcome) this.#finish(open, parsed.custom_id, outcome)
      else open.starts--
    } catch (error) {
      this.#thrown = error
      return this.#changed.notify()
    }
    this.#running.delete(open)
    this.#changed.notify()
  }

  /** Resolves to `undefined` if the job was stopped first. */
  async #answer(line: BatchLine, starts: number): Promise<Outcome | undefined> {
    const { path, headers, deadlineMs } = this.#fields
    if (starts > STARTS.most)
      return this.#errored(
        new ProxyError("internal", `The server stopped ${STARTS.most} times while it ran this request`),
      )
    const body = requestBodyOf(line)
    if (body instanceof ProxyError) return this.#errored(body)
    const request = { path, headers, body, givesWay: true }
    let text = ""
    const answered = await this.job.send(request, new Patience(deadlineMs, OUTAGE_RETRIES), (more) => {
      text += more
    })
    if (!answered) return undefined
    const { status, requestId, error } = answered
    if (error) return this.#errored(error, requestId, status)
    return { type: "succeeded", status, requestId, body: onOneLine(text) }
  }

  #errored(error: ProxyError, requestId: string | null = null, status = error.status): Outcome {
    return { type: "errored", status, requestId, body: JSON.stringify(this.format.errorBody(error)) }
  }

  #finish({ at }: OpenLine, customId: string, outcome: Outcome): void {
    const result = escapeLineSeparators(this.format.writeResult(customId, outcome))
    this.#finished.push({ at, outcome, text: `${result}\n` })
  }

  /** Counts the results that are to be committed next, and returns their lines. */
  #takeResults(): JobWrite[] {
    const fields = this.#fields
    const results = { id: fields.results, text: "" }
    const errors = { id: fields.errors, text: "" }
    const closed = new Set<number>()
    for (const { at, outcome, text } of this.#finished) {
      if (closed.size > 0 && results.text.length + errors.text.length + text.length > COMMIT.characters) break
      closed.add(at)
      fields.counts[outcome.type]++
      if (outcome.type === "succeeded") {
        results.text += text
        fields.own = this.format.tally?.(fields.own, outcome.body) ?? fields.own
      } else errors.text += text
    }
    this.#finished.splice(0, closed.size)
    fields.progress.open = fields.progress.open.filter(({ at }) => !closed.has(at))
    return [results, errors].filter(({ text }) => text !== "")
  }

  #commit(writes: JobWrite[], closes?: Commit["closes"]): Promise<boolean> {
    return this.job.commit([...writes, { id: this.batch.id, fields: this.#fields }], closes)
  }

  /** The result of the lines that are left, or `undefined` if another server is to run them. */
  #outcomeOfRest(): Outcome | undefined {
    const { failure, deadlineMs } = this.#fields
    if (failure) return this.#errored(new ProxyError("too-large", failure))
    if (this.job.cancelledMs !== undefined) return { type: "canceled" }
    return Date.now() >= deadlineMs ? { type: "expired" } : undefined
  }

  async #closeRest(outcome: Outcome): Promise<void> {
    for (const open of this.#fields.progress.open)
      this.#finish(open, parseLine((await this.reader.lineFrom(open.at)) as Line).custom_id, outcome)
    while (this.#hasLinesLeft()) {
      while (this.#finished.length < COMMIT.lines) {
        const [open, line] = (await this.#openNextLine()) ?? []
        if (!open || !line) break
        this.#finish(open, parseLine(line).custom_id, outcome)
      }
      await this.#commit(this.#takeResults())
      await within(0, undefined)
    }
  }

  async #end(): Promise<void> {
    const { job, batch } = this
    const fields = { ...this.#fields, cancelledMs: job.cancelledMs, endedMs: Date.now() }
    const published = this.format.publish?.({ ...batch, fields }) ?? []
    const expiresMs = fields.endedMs + job.resources.lifetimeMs
    await job.commit([...published, { id: batch.id, fields, expiresMs }], "end")
  }
}
