import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"

export const ROOT = fileURLToPath(new URL("../..", import.meta.url))
export const CLI = join(ROOT, "dist/src/cli/main.js")
export const PEERS = join(ROOT, ".peers")
/** What scripts/build-llama-server builds. */
export const NATIVE_SERVER = join(PEERS, "native/llama-server")

/** Inside one folder, which whoever set DRAGOMAN_SCRATCH removes. */
export function scratchFolder(): string {
  return mkdtempSync(join(process.env.DRAGOMAN_SCRATCH ?? tmpdir(), "dragoman-"))
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}

/** A process and all that descend from it. */
export function familyOf(id: number): number[] {
  const children = readFileSync(`/proc/${id}/task/${id}/children`, "utf8").split(" ").filter(Boolean)
  return [id, ...children.flatMap((child) => familyOf(Number(child)))]
}

/** A program with an environment of only what it is given, and a fresh home. */
export class Program {
  output = ""
  readonly child: ChildProcess
  readonly exited: Promise<number | null>
  #running = true

  constructor(command: string, args: string[], env: Record<string, string> = {}, cwd?: string) {
    this.child = spawn(command, args, {
      env: { HOME: scratchFolder(), ...env },
      cwd,
      stdio: ["pipe", "pipe", "pipe"],
    })
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => {
        // A benchmark's server logs more than a string can hold.
        this.output = (this.output.length > 8e6 ? "" : this.output) + text
      })
    }
    this.exited = once(this.child, "close").then(([code]) => {
      this.#running = false
      return code
    })
  }

  /** Waits until `check` gives something, and fails if the program ends first. */
  async until<T>(check: () => T | Promise<T>, seconds = 120, everyMs = 10): Promise<NonNullable<T>> {
    for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(everyMs)) {
      const running = this.#running
      const found = await check()
      if (found) return found
      if (!running) break
    }
    throw new Error(`The program did not get there. It wrote:\n${this.output.slice(-4000)}`)
  }

  async answering(url: string): Promise<void> {
    await this.until(() =>
      fetch(url).then(
        ({ ok }) => ok,
        () => false,
      ),
    )
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.child.kill(signal)
    return this.exited
  }
}
