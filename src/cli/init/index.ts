import { constants, existsSync } from "node:fs"
import { copyFile, mkdir, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { shellWord } from "../../clients/quote.js"
import { configError } from "../../config/errors.js"
import { configPath } from "../../server/home.js"
import { say } from "../../server/terminal.js"
import { detect } from "./detect.js"
import { draftConfig } from "./draft.js"
import { offerLibraries } from "./offer-libraries.js"
import { summarizeInit } from "./summary.js"

interface InitFlags {
  config?: string
  fromLitellm?: string
  force?: boolean
  print?: boolean
}

interface Draft {
  text: string
  /** What to say once it is written. */
  summary: string[]
  /** Offers to download what the configuration needs besides. */
  offer?(): Promise<void>
  /** The command to run next. `flag` names the file for it. */
  next(flag: string): string
}

/** Copies a file to a name that is not taken, so that no earlier backup is overwritten. */
async function backUp(path: string): Promise<string> {
  let copy = `${path}.bak`
  for (let count = 2; existsSync(copy); count++) copy = `${path}.bak${count}`
  await copyFile(path, copy, constants.COPYFILE_EXCL)
  return copy
}

async function draftForMachine(): Promise<Draft> {
  const detected = await detect()
  const { text, models } = draftConfig(detected)
  return {
    text,
    summary: summarizeInit(detected, models),
    offer: () => offerLibraries(detected),
    next: (flag) => `dragoman serve${flag}, or dragoman launch claude${flag}`,
  }
}

async function draftFromLiteLlm(file: string): Promise<Draft> {
  const { text, models, notes } = await (await import("./litellm/index.js")).convertLiteLlm(file)
  return { text, summary: [`Models: ${models}`, ...notes], next: (flag) => `dragoman doctor${flag}` }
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
  const { text, summary, offer, next } = await (fromLitellm === undefined
    ? draftForMachine()
    : draftFromLiteLlm(fromLitellm))
  if (print) return void process.stdout.write(text)
  if (exists) say(`The old configuration is now ${await backUp(path)}`)
  await mkdir(dirname(path), { recursive: true })
  await writeFile(path, text, { flag: exists ? "w" : "wx" })
  say(`Wrote ${path}`)
  for (const line of summary) say(line)
  await offer?.()
  say(`Next: ${next(config === undefined ? "" : ` --config ${shellWord(config)}`)}`)
}
