import { SetupError } from "../config/errors.js"
import { parseSource } from "../models/source.js"
import { openModelStore } from "../server/model-store.js"
import { say } from "../server/terminal.js"
import { listModels, sayModel } from "./list.js"

export async function pull(name: string, flags: { build?: boolean }): Promise<void> {
  if (name === "llama-server") return (await import("./pull-llama-server.js")).pullLlamaServer(flags)
  if (flags.build) throw new SetupError("--build is only for: dragoman pull llama-server")
  const { path, projector } = await openModelStore().obtain(parseSource(name, "."))
  const listed = (await listModels()).filter((model) => model.path === path)
  for (const model of listed) sayModel(model)
  if (listed.length === 0)
    say("This file is used where it is, so it is not copied, and list does not show it.")
  if (projector) say(`It reads images with ${projector}`)
  say(`Ready: ${path}`)
}
