import { fork } from "node:child_process"
import { once } from "node:events"
import { mkdir, open } from "node:fs/promises"
import { dirname } from "node:path"
import type { Writable } from "node:stream"
import { SetupError } from "../../config/errors.js"

export interface TemporaryServer {
  url: string
  /** Resolves once the server has saved its cache and exited. */
  stop(): Promise<void>
}

/**
 * Starts a server that lasts as long as one client. It takes a free port, so that other clients do not find it
 * and come to depend on it. Its start-up output goes to the terminal. Later output goes to `logPath`, because
 * the client then takes over the terminal.
 */
export async function startTemporaryServer(flags: string[], logPath: string): Promise<TemporaryServer> {
  const child = fork(String(process.argv[1]), ["serve", "--host", "127.0.0.1", "--port", "0", ...flags], {
    stdio: ["ignore", "pipe", "pipe", "ipc"],
    // A separate process group keeps a Ctrl-C meant for the client from reaching the server.
    detached: true,
  })
  let log: Writable = process.stderr
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (bytes) => log.write(bytes))
  const closed = once(child, "close")
  const [ready] = await Promise.race([once(child, "message"), closed.then(() => [])])
  if (!ready) throw new SetupError("The server did not start.")
  await mkdir(dirname(logPath), { recursive: true })
  // A full disk must not end the client's session.
  log = (await open(logPath, "w")).createWriteStream().on("error", () => {})
  return {
    url: ready.url,
    async stop() {
      child.kill()
      await closed
    },
  }
}
