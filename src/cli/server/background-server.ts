import { spawn } from "node:child_process"
import { once } from "node:events"
import { type FileHandle, mkdir, open, rename } from "node:fs/promises"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { SetupError } from "../../config/errors.js"
import { shellEnvironment } from "../../server/env-file.js"

const FOLLOW_MS = 50

/** What the command that started a server can tell it. Signals would not do, since Windows has none. */
export type ParentMessage = "stop" | "detach"

/** It stops when this process ends, unless it has been detached. */
export interface BackgroundServer {
  url: string
  /** Resolves once the server has saved its cache and exited. */
  stop(): Promise<void>
  detach(): Promise<void>
}

/** Copies a growing file to standard error, until `done` settles. */
async function follow(file: FileHandle, done: Promise<unknown>): Promise<void> {
  for (let position = 0, last = false; !last; ) {
    last = await Promise.race([done.then(() => true), sleep(FOLLOW_MS, false)])
    const length = (await file.stat()).size - position
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position)
    process.stderr.write(buffer.subarray(0, bytesRead))
    position += bytesRead
  }
}

/**
 * Runs `dragoman serve` with its output in a file, and returns once it is ready. What it writes until then is
 * shown in the terminal too. The previous log is kept with `.1` after its name.
 */
export async function startBackgroundServer(flags: string[], logPath: string): Promise<BackgroundServer> {
  await mkdir(dirname(logPath), { recursive: true })
  await rename(logPath, `${logPath}.1`).catch(() => {})
  const log = await open(logPath, "a+")
  const child = spawn(process.execPath, [...process.execArgv, String(process.argv[1]), "serve", ...flags], {
    stdio: ["ignore", log.fd, log.fd, "ipc"],
    env: shellEnvironment,
    // A separate process group keeps a Ctrl-C in the terminal from reaching the server.
    detached: true,
    windowsHide: true,
  })
  const exited = once(child, "exit")
  const started = Promise.race([once(child, "message"), exited.then(() => [])])
  await follow(log, started).finally(() => log.close())
  const [ready] = await started
  if (!ready) throw new SetupError("The server did not start.")
  // If the server has already exited, the callback gets the error, which is ignored.
  const tell = (message: ParentMessage): Promise<unknown> =>
    new Promise((resolve) => child.send(message, resolve))
  return {
    url: ready.url,
    async stop() {
      await Promise.all([tell("stop"), exited])
    },
    async detach() {
      await tell("detach")
      child.channel?.unref()
      child.unref()
    },
  }
}
