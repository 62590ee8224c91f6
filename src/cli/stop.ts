import { hostname } from "node:os"
import { setTimeout as sleep } from "node:timers/promises"
import * as z from "zod"
import { statusSchema } from "../server/admin-routes.js"
import { say } from "../server/terminal.js"
import { findServer, type ServerFlags } from "./server/find-server.js"

const POLL_MS = 50
/** Time for requests to drain and for the cache to be saved. */
const EXIT_WAIT_MS = 60_000

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    // It is another user's.
    return (error as NodeJS.ErrnoException).code === "EPERM"
  }
}

export async function stop(model: string | undefined, flags: ServerFlags): Promise<void> {
  const { server } = await findServer(flags, "admin")
  if (model !== undefined) {
    const reply = await server.json("/admin/unload", z.object({ model: z.string() }), { body: { model } })
    return say(`Unloaded ${reply.model}.`)
  }
  const { pid, host } = await server.json("/admin/stop", statusSchema, { body: {} })
  // The port closes before the cache is saved, so the process is the better sign, where it can be seen.
  const isAlive = host === hostname() ? () => isRunning(pid) : () => server.isUp()
  for (const deadline = Date.now() + EXIT_WAIT_MS; await isAlive(); await sleep(POLL_MS))
    if (Date.now() > deadline) return say(`The server at ${server.url} is still finishing its requests.`)
  say(`Stopped the server at ${server.url}.`)
}
