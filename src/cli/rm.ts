import { SetupError } from "../config/errors.js"
import { nameOfSource } from "../config/flags.js"
import { listStored, removeStored } from "../models/manifest.js"
import { folders } from "../server/home.js"
import { say, size } from "../server/terminal.js"

/** Removes only what is in the store, never a file of the user's own. */
export async function rm(wanted: string): Promise<void> {
  const models = await listStored(folders.models())
  const exact = models.filter(({ source }) => source.toLowerCase() === wanted.toLowerCase())
  const matches = exact.length > 0 ? exact : models.filter(({ source }) => nameOfSource(source) === wanted)
  const [model] = matches
  if (!model || matches.length > 1) {
    const [problem, choices] = model ? ["names several models", matches] : ["is not in the store", models]
    throw new SetupError(
      `"${wanted}" ${problem}: ${choices.map(({ source }) => source).join(", ") || "it is empty"}`,
    )
  }
  await removeStored(model)
  say(`Removed ${model.source} (${size(model.bytes)})`)
}
