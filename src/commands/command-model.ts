import { randomUUID } from "node:crypto"
import type { ModelCard } from "../../adapters/routes.js"
import { isObject, tryParse } from "../../adapters/util/json.js"
import { programName } from "../config/command.js"
import type { PooledModel } from "../engine/pool/pooled-model.js"
import type { Command } from "./command-line.js"
import { RunningServer } from "./running-server.js"
import type { ServerProcess } from "./server-process.js"
import { startServer } from "./start-server.js"

export interface CommandHost {
  /** All the memory of this machine's GPU, if it has one. */
  gpuMemory(): Promise<number | undefined>
  log(message: string): void
}

/** llama-server's number of slots. In its router mode it has none. */
async function countSlots(process: ServerProcess, apiKey: string): Promise<number | undefined> {
  const reply = await process.get("/props", { authorization: `Bearer ${apiKey}` })
  const properties = tryParse(reply?.text ?? "")
  return (isObject(properties) && Number(properties.total_slots)) || undefined
}

/** A command, as the pool sees it. It survives any reload of the configuration that leaves the command unchanged. */
export class CommandModel implements PooledModel<RunningServer> {
  readonly apiKey = randomUUID()
  readonly bytes: number
  readonly memoryBytes?: number
  readonly pinned: boolean
  /** The server that was started last. */
  server?: RunningServer
  /** What the server last said about its model. */
  card?: Omit<ModelCard, "name">

  constructor(
    readonly name: string,
    readonly command: Command,
    readonly logPath: string,
    readonly host: CommandHost,
  ) {
    const { config, files } = command
    // Nothing is known about a server with no `memory_gb` and no `gguf`, so it gets the machine to itself.
    const undeclared = files ? undefined : Number.POSITIVE_INFINITY
    this.memoryBytes = config.memory_gb === undefined ? undeclared : config.memory_gb * 1e9
    this.bytes = files?.bytes ?? 0
    this.pinned = config.pin ?? false
  }

  /** The memory that the pool counts for it, or 0 if that is unknown. */
  get knownBytes(): number {
    const bytes = this.memoryBytes ?? this.bytes
    return Number.isFinite(bytes) ? bytes : 0
  }

  /** We cannot tell where another program keeps its model, so if there is a GPU, the model is assumed to be on it. */
  async load(signal: AbortSignal): Promise<RunningServer> {
    const known = this.knownBytes
    const total = known > 0 ? await this.host.gpuMemory() : undefined
    const vram = total ? { total, used: Math.min(known, total) } : undefined
    const { command, preset, parallel } = this.command.config
    const device = programName(command)
    const process = await startServer(this, {}, signal)
    const slotCount = preset === "llama-server" ? await countSlots(process, this.apiKey) : undefined
    this.host.log(`Loaded ${this.name} in ${device}; process ${process.pid}, at ${process.origin}`)
    const info = { device, vram, ramBytes: known - (vram?.used ?? 0), sequences: parallel ?? slotCount ?? 1 }
    this.server = new RunningServer(this, info, process, slotCount)
    return this.server
  }
}
