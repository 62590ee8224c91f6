import { parseSource } from "../models/source.js"
import { ModelStore } from "../models/store.js"
import { folders } from "../server/home.js"
import { progressBar, say } from "../server/terminal.js"

export async function pull(source: string): Promise<void> {
  const store = new ModelStore(folders.models(), process.env, progressBar)
  const { path } = await store.obtain(parseSource(source, "."))
  say(`Ready: ${path}`)
}
