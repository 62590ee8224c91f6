import { hostname } from "node:os"
import * as z from "zod"
import { invalid } from "../../adapters/internal/errors.js"
import { check } from "../../adapters/util/validate.js"
import type { Router } from "../gateway/routing/router.js"
import type { AdminRoute } from "../http/options.js"

// The routes behind `dragoman ps` and `dragoman stop`.

export const statusSchema = z.object({
  pid: z.int().positive(),
  host: z.string(),
  /** The local models that are in memory, on their way there, or unavailable. */
  models: z.array(
    z.object({
      name: z.string(),
      state: z.string(),
      detail: z.string().optional(),
      device: z.string().optional(),
      memoryBytes: z.number().optional(),
      contextSize: z.number().optional(),
      running: z.number(),
      queued: z.number(),
      untilMs: z.number().optional(),
    }),
  ),
})

export type ServerStatus = z.infer<typeof statusSchema>

const unloadSchema = z.object({ model: z.string() })

async function statusOf({ directory }: Router): Promise<ServerStatus> {
  const models: ServerStatus["models"] = []
  for (const [name, { backend }] of directory.models) {
    if (backend.kind !== "local") continue
    const status = await backend.status()
    if (status.state === "unloaded") continue
    const { contextSize, loaded } = await backend.describe(false)
    models.push({ name, ...status, contextSize, untilMs: loaded?.untilMs })
  }
  return { pid: process.pid, host: hostname(), models }
}

async function unload({ directory }: Router, name: string): Promise<string> {
  // No wildcard, or a misspelt name would unload the model that answers to `*`.
  const entry = directory.find(name, false)
  if (!entry) throw invalid("model", `"${name}" is not a model. ${directory.known(undefined, name)}`)
  if (entry.backend.kind !== "local")
    throw invalid("model", `"${name}" is a provider's, and is not loaded here`)
  await entry.backend.setLoaded(false)
  return entry.model
}

export function controlRoutes(router: Router, stop: () => void): AdminRoute[] {
  return [
    { path: "/admin/status", reply: async () => Response.json(await statusOf(router)) },
    {
      method: "POST",
      path: "/admin/unload",
      reply: async ({ body }) =>
        Response.json({ model: await unload(router, check(unloadSchema, body).model) }),
    },
    {
      method: "POST",
      path: "/admin/stop",
      async reply() {
        const status = await statusOf(router)
        stop()
        return Response.json(status)
      },
    },
  ]
}
