import { SetupError } from "../config/errors.js"
import { nameOfSource } from "../config/flags.js"
import { didYouMean } from "../config/suggest.js"
import { listExternal } from "../models/external/index.js"
import { listStored, removeStored } from "../models/inventory.js"
import { withFolderLock } from "../models/lock.js"
import { parseSource, sourceText } from "../models/source.js"
import { folders } from "../server/home.js"
import { notice, say, size } from "../server/terminal.js"

/** By its source as `pull` takes it, or else by its name. */
function matching<Model extends { source: string }>(models: Model[], wanted: string): Model[] {
  const asPulled = sourceText(parseSource(wanted, ".")).toLowerCase()
  const exact = models.filter(({ source }) => source.toLowerCase() === asPulled)
  return exact.length > 0 ? exact : models.filter(({ source }) => nameOfSource(source) === wanted)
}

/** Removes only what is in the store, never a file of the user's own. */
export async function rm(wanted: string): Promise<void> {
  const models = await listStored(folders.models())
  const matches = matching(models, wanted)
  const [model] = matches
  const sources = (model ? matches : models).map(({ source }) => source)
  if (matches.length > 1) throw new SetupError(`"${wanted}" names several models: ${sources.join(", ")}`)
  if (!model) {
    const [external] = matching(await listExternal(process.env), wanted)
    if (external)
      throw new SetupError(`"${wanted}" is in ${external.owner}'s folder, which Dragoman never changes.`)
    const question = didYouMean(wanted, [...sources, ...sources.map(nameOfSource)])
    throw new SetupError(`${question}"${wanted}" is not in the store: ${sources.join(", ") || "it is empty"}`)
  }
  const onWait = (): void => notice("Waiting for a download of this model to end.")
  await withFolderLock(model.folder, { onWait }, () => removeStored(folders.models(), model))
  say(`Removed ${model.source} (${size(model.bytes)})`)
}
