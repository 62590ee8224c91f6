import { type ServerStatus, statusSchema } from "../server/admin-routes.js"
import { say, size } from "../server/terminal.js"
import { findServer, type ServerFlags } from "./server/find-server.js"
import { printTable } from "./table.js"

function rowOf(model: ServerStatus["models"][number]): string[] {
  const { name, state, device = "", memoryBytes, contextSize = "", running, queued, untilMs } = model
  const minutes = untilMs && Math.max(1, Math.ceil((untilMs - Date.now()) / 60_000))
  return [
    name,
    state,
    device,
    memoryBytes === undefined ? "" : size(memoryBytes),
    String(contextSize),
    `${running} running, ${queued} waiting`,
    minutes ? `in ${minutes} min` : "",
  ]
}

export async function ps(flags: ServerFlags): Promise<void> {
  const { server } = await findServer(flags, "admin")
  const { pid, models } = await server.json("/admin/status", statusSchema)
  say(`Dragoman is running at ${server.url}, as process ${pid}.`)
  if (models.length === 0) return say("No local model is loaded.")
  printTable([["MODEL", "STATE", "DEVICE", "MEMORY", "WINDOW", "REQUESTS", "UNLOADS"], ...models.map(rowOf)])
  for (const { name, state, detail } of models) if (detail) say(`${name} is ${state}: ${detail}`)
}
