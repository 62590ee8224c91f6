import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { closeSync, mkdirSync, openSync } from "node:fs"
import { open } from "node:fs/promises"
import { type AddressInfo, createServer } from "node:net"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { stripVTControlCharacters } from "node:util"
import { builtFile } from "../built.js"
import { endProcessTree } from "./process-tree.js"
import type { Launch, WatchdogReport } from "./watchdog.js"

const WATCHDOG = fileURLToPath(builtFile("watchdog.js"))
const POLL_MS = 50
const PROBE_TIMEOUT_MS = 5000
const LOG_TAIL = { bytes: 2000, lines: 12 }

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), "close")
  return port
}

/** One run of a command, under a watchdog, with its output in a file. */
export class ServerProcess {
  /** The id of the command's own process, and not the watchdog's. Set once that has started. */
  pid?: number
  /** How it ended, as in "exited with code 1". */
  ended?: string
  wasStopped = false
  /** Resolves once it and all its descendants are gone. */
  readonly gone: Promise<void>
  readonly #watchdog: ChildProcess

  constructor(
    launch: Launch,
    readonly origin: string,
    private readonly logPath: string,
  ) {
    mkdirSync(dirname(logPath), { recursive: true })
    const log = openSync(logPath, "w")
    this.#watchdog = spawn(process.execPath, [WATCHDOG], {
      stdio: ["ignore", log, log, "ipc"],
      env: { PATH: process.env.PATH },
      // The watchdog must outlive Dragoman. Otherwise Ctrl-C would reach it, and Windows would end it together with us.
      detached: true,
      windowsHide: true,
    })
    closeSync(log)
    this.#watchdog.on("message", (report: WatchdogReport) => Object.assign(this, report))
    this.#watchdog.send(launch, () => {})
    this.gone = this.#awaitEnd()
  }

  /**
   * Polls until the server answers, or it ends, or a signal fires. A server that is still loading refuses the
   * connection or, as llama-server does, answers 503. A 404 means that it is up, and has no such route.
   */
  async awaitAnswer(signals: readonly AbortSignal[]): Promise<boolean> {
    for (; !this.ended && !signals.some(({ aborted }) => aborted); await sleep(POLL_MS)) {
      const reply = await this.get("/health")
      if (reply && reply.status < 500) return true
    }
    return false
  }

  /** `undefined` if the server does not answer. */
  async get(
    path: string,
    headers?: Record<string, string>,
  ): Promise<{ status: number; text: string } | undefined> {
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS)
    try {
      const reply = await fetch(this.origin + path, { headers, redirect: "manual", signal })
      return { status: reply.status, text: await reply.text() }
    } catch {
      return undefined
    }
  }

  stop(): Promise<void> {
    this.wasStopped ||= !this.ended
    this.ended ??= "was stopped"
    if (this.#watchdog.connected) this.#watchdog.disconnect()
    return this.gone
  }

  /** The last lines that it wrote. */
  async logTail(): Promise<string> {
    const log = await open(this.logPath)
    const position = Math.max(0, (await log.stat()).size - LOG_TAIL.bytes)
    const { buffer, bytesRead } = await log.read({ position }).finally(() => log.close())
    const lines = stripVTControlCharacters(buffer.toString("utf8", 0, bytesRead)).split(/[\r\n]+/)
    return lines.filter(Boolean).slice(-LOG_TAIL.lines).join("\n")
  }

  async #awaitEnd(): Promise<void> {
    const [code] = await once(this.#watchdog, "exit").catch(() => [])
    if (code === 0) return
    this.ended ??= "lost its watchdog"
    if (this.pid !== undefined) await endProcessTree(this.pid)
  }
}
