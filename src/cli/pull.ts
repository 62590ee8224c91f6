import { parseSource } from "../models/source.js"
import { openModelStore } from "../server/model-store.js"
import { say } from "../server/terminal.js"
import { listModels, sayModel } from "./list.js"

export async function pull(source: string): Promise<void> {
  const { path } = await openModelStore().obtain(parseSource(source, "."))
  const listed = (await listModels()).filter((model) => model.path === path)
  for (const model of listed) sayModel(model)
  if (listed.length === 0)
    say("This file is used where it is, so it is not copied, and list does not show it.")
  say(`Ready: ${path}`)
}
