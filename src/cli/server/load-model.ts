import * as z from "zod"
import type { ServerClient } from "./server-client.js"

/** Has the server load a local model, and waits for it. For a provider's model this only checks the name. */
export async function loadModel(server: ServerClient, model: string | undefined): Promise<void> {
  await server.json("/api/generate", z.object({ done: z.boolean() }), { body: { model } })
}
