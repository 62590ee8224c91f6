import { basename } from "node:path"
import type { Checkpoint, RunnerContext, Sequence } from "../runner.js"
import type { ServerClient } from "./client.js"

/**
 * One of the server's slots. The server rewinds a slot itself, when it compares the next prompt with it. So
 * removing tokens changes only our record, and a slot that we hold to be empty is sent `cache_prompt: false`.
 */
class ServerSequence implements Sequence {
  constructor(
    readonly id: number,
    private readonly client: ServerClient,
  ) {}

  clear(): void {}

  remove(): boolean {
    return true
  }

  oldestPosition(): number {
    return 0
  }

  shift(): void {
    throw new Error("llama-server's slots cannot be shifted")
  }

  checkpoint(): Promise<Checkpoint> {
    throw new Error("llama-server takes its own checkpoints")
  }

  /** The file must be in the folder that the server was started with. */
  async save(path: string): Promise<{ written: Promise<void> }> {
    await this.client.json(`/slots/${this.id}?action=save`, { filename: basename(path) })
    return { written: Promise.resolve() }
  }

  async load(path: string): Promise<void> {
    await this.client.json(`/slots/${this.id}?action=restore`, { filename: basename(path) })
  }
}

export function serverContext(client: ServerClient, contextSize: number, slots: number): RunnerContext {
  return {
    // Also for a hybrid model. The server keeps and saves its checkpoints, and says how much it could really reuse.
    memory: { kind: "plain", shiftable: false },
    contextSize,
    sequences: Array.from({ length: slots }, (_, id) => new ServerSequence(id, client)),
    locksBusySequences: true,
  }
}
