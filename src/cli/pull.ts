import { SetupError } from "../config/errors.js"
import { HubError } from "../models/hub.js"
import { parseSource } from "../models/source.js"
import { openModelStore } from "../server/model-store.js"
import { notice, say } from "../server/terminal.js"
import { listModels, sayModel } from "./list.js"

export async function pull(name: string, flags: { build?: boolean }): Promise<void> {
  if (name === "llama-server") return (await import("./pull-llama-server.js")).pullLlamaServer(flags)
  if (flags.build) throw new SetupError("--build is only for: dragoman pull llama-server")
  const [store, source] = [openModelStore(), parseSource(name, ".")]
  // A model that is stored already must not need the hub.
  if (source.kind === "hub")
    await store.addProjector(source).catch((error: unknown) => {
      if (!(error instanceof HubError)) throw error
      notice(`The model may have a vision projector, which could not be fetched: ${error.message}`)
    })
  const { path, projector } = await store.obtain(source)
  const listed = (await listModels()).filter((model) => model.path === path)
  for (const model of listed) sayModel(model)
  if (listed.length === 0)
    say("This file is used where it is, so it is not copied, and list does not show it.")
  if (projector) say(`It reads images with ${projector}`)
  say(`Ready: ${path}`)
}
