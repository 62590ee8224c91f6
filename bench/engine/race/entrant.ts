import { appendFileSync } from "node:fs"
import { streamChat } from "../client.js"
import type { Message, Timed } from "../contestant.js"
import type { Options } from "../options.js"
import { user } from "../scenarios.js"
import type { Server } from "../servers.js"
import type { Measurement, Scoreboard } from "./scoreboard.js"

const SAMPLING = { temperature: 1, top_k: 20, top_p: 0.95, min_p: 0 }

/** One server's part in a race. It starts the server when it is needed, and again after a failure. */
export class Entrant {
  #state: "stopped" | "running" | "unable to start" = "stopped"
  #logIsSaved = true

  constructor(
    readonly server: Server,
    private readonly board: Scoreboard,
    private readonly options: Options,
  ) {}

  /** Samples an answer without thinking, unless `fields` says otherwise. */
  chat(messages: Message[], fields: object): Promise<Timed> {
    const asked = { model: "main", messages, chat_template_kwargs: { enable_thinking: false }, ...SAMPLING }
    const signal = AbortSignal.timeout(this.options.timeoutSeconds * 1000)
    return streamChat(this.server.url, { ...asked, ...fields }, signal)
  }

  record(measurement: Measurement): void {
    this.board.record(this.server, measurement)
  }

  /** Runs one row's work. A failure is recorded and goes no further. */
  async attempt(row: string, work: () => Promise<void>): Promise<void> {
    if (this.#state === "unable to start") return
    try {
      if (this.#state === "stopped") await this.#start()
      await work()
    } catch (error) {
      this.board.recordFailure(this.server, row, error)
      if (!String(error).includes(this.server.log.slice(-1000))) console.log(this.server.log.slice(-1000))
      // The server may have crashed, or may still be working on a request that timed out.
      await this.finish()
    }
  }

  async restart(): Promise<void> {
    await this.server.stop()
    this.#saveLog()
    await this.#start()
  }

  async finish(): Promise<void> {
    await this.server.kill()
    if (this.#state === "running") this.#state = "stopped"
    this.#saveLog()
  }

  /** The first request loads the model, where that is done on demand, and is slower than the rest in any case. */
  async #start(): Promise<void> {
    this.#state = "unable to start"
    this.#logIsSaved = false
    await this.server.start()
    await this.chat([user("Hello")], { max_tokens: 8 })
    this.#state = "running"
  }

  #saveLog(): void {
    const { name, log } = this.server
    if (this.options.log && !this.#logIsSaved) appendFileSync(this.options.log, `\n# ${name}\n${log}`)
    this.#logIsSaved = true
  }
}
