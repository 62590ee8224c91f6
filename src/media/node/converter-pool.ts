import { type ChildProcess, fork } from "node:child_process"
import type { Socket } from "node:net"
import pLimit from "p-limit"
import { builtFile } from "../../built.js"
import { within } from "../../util/timers.js"
import type { Job, Outcome } from "../tools.js"

export interface ConverterBounds {
  processes: number
  /** For one job. */
  seconds: number
  /** The resident memory of one process. */
  megabytes: number
}

const BOUNDS: ConverterBounds = { processes: 2, seconds: 30, megabytes: 1024 }
const IDLE_MS = 30_000

/** One child process, which does one job at a time. */
class Converter {
  readonly #child: ChildProcess
  #settle?: (outcome: Outcome) => void
  idleTimer?: NodeJS.Timeout
  alive = true

  constructor(entry: URL, megabytes: number) {
    this.#child = fork(entry, [String(megabytes)], {
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      serialization: "advanced",
      // It parses strangers' files, so it gets none of the server's keys.
      env: {},
      execArgv: [],
      windowsHide: true,
    } as Parameters<typeof fork>[2])
    this.#child.on("message", ({ outcome, resident }: { outcome: Outcome; resident: number }) => {
      // Memory that one job has left in use must not count against the next.
      if (resident > (megabytes * 2 ** 20) / 3) this.kill()
      this.#settle?.(outcome)
    })
    this.#child.on("error", () => this.#ended("the converter could not be started"))
    this.#child.on("exit", () => this.#ended(`converting it crashed, or took over ${megabytes} MB of memory`))
    // An idle converter must not keep the server from ending. It ends itself when the server does.
    this.#child.unref()
    ;(this.#child.channel as Socket | undefined)?.unref()
  }

  run(job: Job): Promise<Outcome> {
    return new Promise((resolve) => {
      this.#settle = resolve
      this.#child.send?.(job, () => {})
    })
  }

  kill(): void {
    this.alive = false
    this.#child.kill("SIGKILL")
  }

  #ended(obstacle: string): void {
    this.kill()
    this.#settle?.({ obstacle })
  }
}

/**
 * Runs jobs in child processes, which start on demand. A thread would not do: nothing bounds its buffers, native code
 * in it cannot be stopped, and a decoder's crash would end the server.
 */
export class ConverterPool {
  readonly #queue
  #idle: Converter[] = []

  constructor(
    private readonly entry = builtFile("converter.mjs"),
    private readonly bounds = BOUNDS,
  ) {
    this.#queue = pLimit(bounds.processes)
  }

  run(job: Job, signal: AbortSignal): Promise<Outcome> {
    return this.#queue(async () => {
      signal.throwIfAborted()
      const { seconds } = this.bounds
      const converter = this.#take()
      const outcome = await within(seconds * 1000, converter.run(job), signal)
      if (outcome) this.#keep(converter)
      else converter.kill()
      signal.throwIfAborted()
      return outcome ?? { obstacle: `converting it takes over ${seconds} seconds` }
    })
  }

  #take(): Converter {
    this.#idle = this.#idle.filter(({ alive }) => alive)
    const converter = this.#idle.pop() ?? new Converter(this.entry, this.bounds.megabytes)
    clearTimeout(converter.idleTimer)
    return converter
  }

  #keep(converter: Converter): void {
    converter.idleTimer = setTimeout(() => converter.kill(), IDLE_MS).unref()
    this.#idle.push(converter)
  }
}
