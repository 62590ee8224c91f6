import { createHash } from "node:crypto"
import { ProxyError } from "../../adapters/internal/errors.js"
import type { JsonObject } from "../../adapters/util/json.js"
import type { ModelInstance } from "../engine/pool/pooled-model.js"
import { type Isolation, isolationOf, NO_RAM_CACHE } from "./isolation.js"
import type { ServerProcess } from "./server-process.js"
import { type SlotLease, Slots } from "./slots.js"
import { type ServerSetup, startServer } from "./start-server.js"
import { type CacheAccess, Turns } from "./turns.js"

/** One request's permission to use the server. */
export interface Admission {
  /** Fields to add to the request's body, such as a slot's id, which keep it away from other keys' cached prompts. */
  fields?: JsonObject
  /** To be called once the answer has begun. */
  answered?(): void
  release(): void
}

/** A command's server while the pool counts it as loaded. Its process is replaced whenever its cache must be emptied. */
export class RunningServer implements ModelInstance {
  #isolation: Isolation
  readonly #turns = new Turns(() => this.#restart())
  readonly #closing = new AbortController()
  #process: ServerProcess
  #restarting?: Promise<void>
  /** Set once a second key has used a llama-server. Until then it chooses slots itself, and keeps its cache in RAM. */
  #slots?: Slots

  constructor(
    private readonly setup: ServerSetup,
    readonly info: ModelInstance["info"],
    process: ServerProcess,
    private readonly slotCount: number | undefined,
  ) {
    this.#process = process
    this.#isolation = isolationOf(setup.command.config)
    this.#turns.isOpen = this.#isolation === "salt" || this.#isolation === "none"
  }

  get alive(): boolean {
    return !this.#process.ended || this.#restarting !== undefined
  }

  get origin(): string {
    return this.#process.origin
  }

  /** Waits until the request can run without reusing another key's cached prompts. */
  async admit(use: CacheAccess, conversation: number, signal: AbortSignal): Promise<Admission> {
    if (use.isForm && this.#isolation === "slots") {
      this.#isolation = "restart"
      this.#turns.close()
    }
    await this.#turns.enter(use, signal)
    let slot: SlotLease | undefined
    const release = (): void => {
      slot?.release()
      this.#turns.leave()
    }
    try {
      if (use.access === "reads") slot = await this.#slots?.take(use.owner, conversation, signal)
      this.#assertRunning()
    } catch (error) {
      release()
      throw error
    }
    return { fields: this.#fieldsFor(use, slot), answered: slot?.filled, release }
  }

  async close(): Promise<void> {
    this.#closing.abort()
    await this.#restarting?.catch(() => {})
    await this.#process.stop()
  }

  #fieldsFor({ owner, access }: CacheAccess, slot: SlotLease | undefined): JsonObject | undefined {
    if (slot) return slot.isOwn ? { id_slot: slot.id } : { id_slot: slot.id, cache_prompt: false }
    if (this.#isolation !== "salt" || access === "none") return undefined
    return { cache_salt: createHash("sha256").update(owner).digest("base64url") }
  }

  /** The server may have ended while a request waited, and the pool may have started another since. */
  #assertRunning(): void {
    const { ended } = this.#process
    if (ended) throw new ProxyError("unreachable", `The server of the model ${this.setup.name} ${ended}`)
  }

  #restart(): Promise<void> {
    this.#assertRunning()
    this.#restarting = this.#replaceProcess().finally(() => {
      this.#restarting = undefined
    })
    return this.#restarting
  }

  async #replaceProcess(): Promise<void> {
    // A function, since a multipart request that arrives during the start can change the isolation.
    const slotsToAssign = (): number => (this.#isolation === "slots" && this.slotCount) || 0
    await this.#process.stop()
    const process = await startServer(this.setup, slotsToAssign() ? NO_RAM_CACHE : {}, this.#closing.signal)
    const slots = slotsToAssign() ? new Slots(slotsToAssign()) : undefined
    this.#process = process
    this.#slots = slots
    this.#turns.isOpen = slots !== undefined
    const outlook = slots
      ? "From now on its slots keep keys apart"
      : "Keys that trust each other can set share_cache"
    this.setup.host.log(
      `Restarted ${this.setup.name} for another key, to empty its cache; process ${process.pid}, at ${process.origin}. ${outlook}`,
    )
  }
}
