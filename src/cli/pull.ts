import { parseSource } from "../engine/models/source.js"
import { ModelStore } from "../engine/models/store.js"
import { folders } from "./home.js"
import { progressBar, say } from "./terminal.js"

export async function pull(source: string): Promise<void> {
  const store = new ModelStore(folders.models(), process.env, progressBar)
  const { path } = await store.obtain(parseSource(source, "."))
  say(`Ready: ${path}`)
}
