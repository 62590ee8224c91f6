import { messageOf } from "../../../adapters/internal/errors.js"
import { SetupError } from "../../config/errors.js"
import type { LocalModelConfig } from "../../config/schema.js"
import { isOutOfMemory, totalMemory } from "../../engine/memory.js"
import { requireEngine } from "../../engine/process/engine-process.js"
import { DEFAULT_MODEL, STARTER_MODEL } from "../../models/default-models.js"
import { HubError } from "../../models/hub.js"
import { say, size } from "../terminal.js"

/** A model that is served though nobody named it. */
export interface UnnamedModel {
  source: string
  settings?: Partial<LocalModelConfig>
}

type Load = (model: UnnamedModel) => Promise<void>

/** Gives the reason if the default model cannot be used. */
async function tryDefault(load: Load): Promise<string | undefined> {
  const { source, memory, downloadBytes } = DEFAULT_MODEL
  if (totalMemory() < memory)
    return `it needs ${size(memory)} of memory, and this machine has ${size(totalMemory())}`
  say(
    `No model or provider is named, so Dragoman takes its default model, ${source} (${size(downloadBytes)}).`,
  )
  try {
    await load({ source })
    return undefined
  } catch (error) {
    if (!(error instanceof HubError) && !isOutOfMemory(error)) throw new SetupError(messageOf(error))
    return messageOf(error)
  }
}

/** For a configuration that names no model: loads the default model or, if that cannot be used, the starter. */
export async function loadDefaultModel(load: Load): Promise<void> {
  requireEngine()
  const problem = await tryDefault(load)
  if (!problem) return
  say(`The default model, ${DEFAULT_MODEL.source}, cannot be used: ${problem}.`)
  say(`Serving the starter model, ${STARTER_MODEL.source}, instead. It is too small for coding assistants.`)
  say("To serve another, run: dragoman serve --model hf:OWNER/REPOSITORY:Q4_K_M (or --model FILE.gguf)")
  await load({ source: STARTER_MODEL.source, settings: STARTER_MODEL.sampling }).catch((error: unknown) => {
    throw new SetupError(`The starter model cannot be used either: ${messageOf(error)}`)
  })
}
