import { mkdir, readFile } from "node:fs/promises"
import { join } from "node:path"
import pLimit from "p-limit"
import writeFileAtomic from "write-file-atomic"
import * as z from "zod"
import { tryParse } from "../../adapters/util/json.js"
import { configError } from "../config/errors.js"
import { homeFolder } from "../home-folder.js"

// The models that clients have added with `/api/pull`. They are served beside the configured ones.

const fileSchema = z.object({
  version: z.literal(1),
  models: z.array(z.object({ name: z.string(), source: z.string() })),
})

const filePath = (): string => join(homeFolder(), "pulled.json")
const oneAtATime = pLimit(1)

/** Each model's name, with its source. */
export async function readPulled(): Promise<Map<string, string>> {
  const text = await readFile(filePath(), "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error
  })
  if (text === undefined) return new Map()
  const { data } = fileSchema.safeParse(tryParse(text))
  if (!data)
    throw configError(filePath(), "", "is damaged, or from a later release. Delete it, and pull again")
  return new Map(data.models.map(({ name, source }) => [name, source]))
}

export function changePulled(change: (models: Map<string, string>) => void): Promise<void> {
  return oneAtATime(async () => {
    const pulled = await readPulled()
    change(pulled)
    const models = [...pulled].map(([name, source]) => ({ name, source }))
    await mkdir(homeFolder(), { recursive: true })
    await writeFileAtomic(filePath(), JSON.stringify({ version: 1, models }, null, 2))
  })
}
