import { constants, existsSync } from "node:fs"
import { copyFile, mkdir, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { shellWord } from "../../clients/quote.js"
import { configError } from "../../config/errors.js"
import { configPath } from "../../server/home.js"
import { say } from "../../server/terminal.js"
import { detect } from "./detect.js"
import { draftConfig } from "./draft.js"
import { freeName } from "./free-name.js"
import { offerLibraries } from "./offer-libraries.js"
import { summarizeInit } from "./summary.js"

interface InitFlags {
  config?: string
  fromLitellm?: string
  force?: boolean
  print?: boolean
}

/** Writes the configuration, and says so. A file that it replaces is first copied to a name that is not taken. */
async function save(path: string, text: string, replaces: boolean): Promise<void> {
  if (replaces) {
    const backup = freeName(`${path}.bak`, existsSync, "")
    await copyFile(path, backup, constants.COPYFILE_EXCL)
    say(`The old configuration is now ${backup}`)
  }
  await mkdir(dirname(path), { recursive: true })
  await writeFile(path, text, { flag: replaces ? "w" : "wx" })
  say(`Wrote ${path}`)
}

export async function init({ config, fromLitellm, force, print }: InitFlags): Promise<void> {
  const path = configPath(config)
  const exists = existsSync(path)
  if (exists && !force && !print)
    throw configError(
      path,
      "",
      "exists already. --print shows what would be written, and --force replaces it.",
    )
  const flag = config === undefined ? "" : ` --config ${shellWord(config)}`
  if (fromLitellm !== undefined) {
    const { text, models, notes } = await (await import("./litellm/index.js")).convertLiteLlm(fromLitellm)
    if (print) return void process.stdout.write(text)
    await save(path, text, exists)
    for (const line of [`Models: ${models}`, ...notes]) say(line)
    return say(`Next: dragoman doctor${flag}`)
  }
  const detected = await detect()
  const { text, models } = draftConfig(detected)
  if (print) return void process.stdout.write(text)
  await save(path, text, exists)
  for (const line of summarizeInit(detected, models)) say(line)
  await offerLibraries(detected)
  say(`Next: dragoman serve${flag}, or dragoman launch claude${flag}`)
}
