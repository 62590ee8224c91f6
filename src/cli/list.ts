import { listStored } from "../models/manifest.js"
import { folders } from "../server/home.js"
import { say, size } from "../server/terminal.js"

export async function list(): Promise<void> {
  const models = await listStored(folders.models())
  if (models.length === 0)
    say("No model has been downloaded. Get one with: dragoman pull hf:OWNER/REPOSITORY:Q4_K_M")
  for (const { source, bytes } of models) say(`${size(bytes).padStart(8)}  ${source}`)
}
