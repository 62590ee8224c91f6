import { type ChildProcess, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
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

export const ON_WINDOWS = process.platform === "win32"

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

/** Writes a program that the PATH can find on any system, as npm installs one. `source` is a script for Node. */
export function installProgram(folder: string, name: string, source: string): void {
  const script = join(folder, `${name}.cjs`)
  writeFileSync(script, source)
  if (ON_WINDOWS) writeFileSync(join(folder, `${name}.cmd`), `@"${process.execPath}" "${script}" %*\r\n`)
  else
    writeFileSync(join(folder, name), `#!/bin/sh\nexec "${process.execPath}" "${script}" "$@"`, {
      mode: 0o755,
    })
}

/** On Windows. A CI runner may have started this process with Ctrl-C switched off, which its programs would inherit. */
function enableCtrlC(): void {
  const kernel = createRequire(import.meta.url)("koffi").load("kernel32.dll")
  kernel.func("int SetConsoleCtrlHandler(void *, int)")(null, 0)
}

/** On Windows. A process can have only one console, so another process does it. */
function pressCtrlC(pid: number | undefined): void {
  const script = `const kernel = require("koffi").load("kernel32.dll")
    kernel.func("int FreeConsole()")()
    if (kernel.func("int AttachConsole(uint32_t)")(${pid}))
      kernel.func("int GenerateConsoleCtrlEvent(uint32_t, uint32_t)")(0, 0)`
  spawnSync(process.execPath, ["-e", script], { cwd: ROOT })
}

/** A process and all that descend from it, on Linux. */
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
    if (ON_WINDOWS) enableCtrlC()
    const HOME = env.HOME ?? scratchFolder()
    this.child = spawn(command, args, {
      env: { HOME, ...(ON_WINDOWS && { USERPROFILE: HOME, COMSPEC: process.env.COMSPEC }), ...env },
      // On Windows it then has a console of its own, so that `stop` reaches no other program.
      windowsHide: true,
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

  /** Windows would kill a program for any signal, so there all but SIGKILL are Ctrl-C. */
  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    if (ON_WINDOWS && signal !== "SIGKILL" && this.#running) pressCtrlC(this.child.pid)
    else this.child.kill(signal)
    return this.exited
  }
}
