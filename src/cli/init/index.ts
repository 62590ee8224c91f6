import { constants, existsSync } from "node:fs"
import { copyFile, mkdir, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { messageOf } from "../../../adapters/internal/errors.js"
import { shellWord } from "../../clients/quote.js"
import { configError } from "../../config/errors.js"
import { PRESETS } from "../../config/presets.js"
import { totalMemory } from "../../engine/memory.js"
import { chooseModel } from "../../models/coding-models.js"
import { configPath } from "../../server/home.js"
import { say, size } from "../../server/terminal.js"
import { askEngine } from "../ask-engine.js"
import { type Detected, draftConfig } from "./draft.js"

interface InitFlags {
  config?: string
  fromLitellm?: string
  force?: boolean
  print?: boolean
}

interface Draft {
  text: string
  /** What to say once it is written. `flag` names the file for other commands. */
  summary(flag: string): string[]
}

async function chooseLocalModel(): Promise<Detected["local"]> {
  try {
    const { gpu } = await askEngine("detectHardware", null)
    const machine = `${size(totalMemory())} of memory and ${gpu ? `a GPU with ${size(gpu.memory)}` : "no GPU"}`
    const model = chooseModel(totalMemory(), gpu?.memory ?? 0)
    return model ? { model, machine } : { obstacle: `None that can code fits in ${machine}.` }
  } catch (error) {
    return { obstacle: `The engine does not start: ${messageOf(error)}` }
  }
}

/** Copies a file to a name that is not taken, so that no earlier backup is overwritten. */
async function backUp(path: string): Promise<string> {
  let copy = `${path}.bak`
  for (let count = 2; existsSync(copy); count++) copy = `${path}.bak${count}`
  await copyFile(path, copy, constants.COPYFILE_EXCL)
  return copy
}

async function draftForMachine(): Promise<Draft> {
  const local = await chooseLocalModel()
  const providers = Object.entries(PRESETS).filter(
    ([, { api_key_env }]) => api_key_env && process.env[api_key_env]?.trim(),
  )
  const names = providers.map(([name, { base_url }]) =>
    base_url ? name : `${name} (needs its base_url in the file)`,
  )
  return {
    text: draftConfig({ local, providers }),
    summary: (flag) => [
      `Local model: ${"model" in local ? `${local.model.source}, for ${local.machine}` : `none. ${local.obstacle}`}`,
      `Providers: ${names.join(", ") || "none, since no provider's key is in the environment"}`,
      `Next: dragoman serve${flag}, or dragoman launch claude${flag}`,
    ],
  }
}

async function draftFromLiteLlm(file: string): Promise<Draft> {
  const { text, models, notes } = await (await import("./litellm/index.js")).convertLiteLlm(file)
  return { text, summary: (flag) => [`Models: ${models}`, ...notes, `Next: dragoman doctor${flag}`] }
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
  const { text, summary } = await (fromLitellm === undefined
    ? draftForMachine()
    : draftFromLiteLlm(fromLitellm))
  if (print) return void process.stdout.write(text)
  if (exists) say(`The old configuration is now ${await backUp(path)}`)
  await mkdir(dirname(path), { recursive: true })
  await writeFile(path, text, { flag: exists ? "w" : "wx" })
  say(`Wrote ${path}`)
  for (const line of summary(config === undefined ? "" : ` --config ${shellWord(config)}`)) say(line)
}
