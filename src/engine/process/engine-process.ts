import { type ChildProcess, fork } from "node:child_process"
import { createRequire } from "node:module"
import { unpackError } from "../../../adapters/internal/errors.js"
import type { StreamChunk } from "../../../adapters/internal/response.js"
import type { RequestContext } from "../../backend.js"
import { builtFile } from "../../built.js"
import { SetupError } from "../../config/errors.js"
import type { TraceEvent } from "../../telemetry/events.js"
import type { FromChild, GenerateParams, Methods, Reply, ToChild } from "./protocol.js"

const ENTRY = builtFile("engine.mjs")
const STDERR_KEPT = 2000
const CLOSE_MS = 30_000
/** With glibc, large allocations then get huge pages, which makes loading and CPU decoding quicker. */
const HUGE_PAGES = { GLIBC_TUNABLES: "glibc.malloc.hugetlb=1" }

/** It is an optional dependency. */
export function requireEngine(): void {
  try {
    createRequire(ENTRY).resolve("node-llama-cpp")
  } catch {
    throw new SetupError(
      "Local models need the optional package node-llama-cpp. Install Dragoman again without --omit=optional.",
    )
  }
}

export type Listener = Pick<RequestContext, "signal" | "losses" | "emit">

/** The server's end of one model's child process. */
export class EngineProcess {
  /** Resolves once the process is gone, for whatever reason. */
  readonly exited: Promise<void>
  readonly #child: ChildProcess
  readonly #inboxes = new Map<number, (reply: Reply | { trace: TraceEvent }) => void>()
  #nextId = 0
  #death?: Reply
  #stderr = ""

  constructor(warn: (message: string) => void) {
    requireEngine()
    this.#child = fork(ENTRY, {
      stdio: ["ignore", "ignore", "pipe", "ipc"],
      execArgv: [],
      env: { ...HUGE_PAGES, ...process.env },
    })
    this.#child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(0, STDERR_KEPT)
    })
    this.#child.on("message", (message: FromChild) => {
      if ("warning" in message) warn(message.warning)
      else this.#inboxes.get(message.id)?.(message)
    })
    this.exited = new Promise((resolve) => {
      const died = (cause: string): void => {
        this.#death ??= { error: { kind: "internal", message: this.#explain(cause), details: {} } }
        for (const deliver of this.#inboxes.values()) deliver(this.#death)
        resolve()
      }
      this.#child.on("close", (code, signal) => died(signal ?? `exit code ${code}`))
      this.#child.on("error", (error) => died(error.message))
    })
  }

  get pid(): number | undefined {
    return this.#child.pid
  }

  get alive(): boolean {
    return this.#child.connected && !this.#death
  }

  async call<Name extends keyof Methods>(
    method: Name,
    params: Parameters<Methods[Name]>[0],
    listener?: Listener,
  ): Promise<ReturnType<Methods[Name]>> {
    for await (const [reply] of this.#exchange({ method, params }, listener)) {
      if (reply && "result" in reply) return reply.result as ReturnType<Methods[Name]>
    }
    throw new Error("The engine sent no result")
  }

  /** Chunks wait here for a slow client. They are bounded by the window, and never hold up another sequence. */
  async *generate(params: GenerateParams, listener: Listener): AsyncIterable<StreamChunk[]> {
    for await (const replies of this.#exchange({ method: "generate", params }, listener)) {
      const chunks = replies.flatMap((reply) => ("chunks" in reply ? reply.chunks : []))
      yield chunks
      if (chunks.at(-1)?.type === "end") return
    }
  }

  /** Lets it save its cache, then ends it. */
  async close(): Promise<void> {
    const timer = setTimeout(() => this.kill(), CLOSE_MS)
    await this.call("close", null).catch(() => {})
    clearTimeout(timer)
    this.kill()
    await this.exited
  }

  kill(): void {
    this.#child.kill("SIGKILL")
  }

  /** Yields whatever replies have arrived, until the consumer stops, which cancels the call. */
  async *#exchange(
    call: { method: ToChild["method"]; params: unknown },
    listener: Listener | undefined,
  ): AsyncIterable<Reply[]> {
    const id = this.#nextId++
    const inbox: Reply[] = this.#death ? [this.#death] : []
    let wake = (): void => {}
    const cancel = (): void => {
      if (this.#inboxes.delete(id)) this.#send({ id, method: "cancel" })
      wake()
    }
    listener?.signal.throwIfAborted()
    listener?.signal.addEventListener("abort", cancel)
    this.#inboxes.set(id, (reply) => {
      if ("trace" in reply) return listener?.emit(reply.trace)
      for (const { path, action, code } of reply.losses ?? []) listener?.losses.add(path, action, code)
      inbox.push(reply)
      wake()
    })
    this.#send({ id, ...call })
    try {
      for (;;) {
        if (inbox.length === 0) await new Promise<void>((resolve) => (wake = resolve))
        listener?.signal.throwIfAborted()
        const [first] = inbox
        if (first && "error" in first) throw unpackError(first.error)
        const failure = inbox.findIndex((reply) => "error" in reply)
        yield inbox.splice(0, failure < 0 ? inbox.length : failure)
        listener?.signal.throwIfAborted()
      }
    } finally {
      listener?.signal.removeEventListener("abort", cancel)
      cancel()
    }
  }

  /** A send that fails means that the process has died, which `close` reports. */
  #send(message: object): void {
    if (this.#child.connected) this.#child.send(message, () => {})
  }

  #explain(cause: string): string {
    const reason = this.#stderr.split("\n").find((line) => /error|assert|abort|fatal/i.test(line))
    return `The model's process died (${cause})${reason ? `: ${reason.trim()}` : ""}`
  }
}
