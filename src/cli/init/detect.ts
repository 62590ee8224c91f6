import { availableParallelism } from "node:os"
import { messageOf } from "../../../adapters/internal/errors.js"
import { PRESETS, type Preset } from "../../config/presets.js"
import type { Hardware } from "../../engine/hardware.js"
import { totalMemory } from "../../engine/memory.js"
import { askEngine } from "../ask-engine.js"
import { chooseDefault, type DefaultChoice } from "./choose-default.js"
import { type FoundModels, findModels } from "./found-models.js"
import { describeMachine } from "./machine.js"

/** What `init` found on this machine. */
export interface Detected extends FoundModels {
  /** A description of the machine, or else why the engine does not start. */
  machine: string
  /** These two are absent if the engine does not start. */
  hardware?: Hardware
  choice?: DefaultChoice
  /** The presets whose keys are in the environment. */
  providers: [name: string, preset: Preset][]
}

export async function detect(): Promise<Detected> {
  const found = await findModels()
  const providers = Object.entries(PRESETS).filter(
    ([, { api_key_env }]) => api_key_env && process.env[api_key_env]?.trim(),
  )
  let hardware: Hardware
  try {
    hardware = await askEngine("detectHardware", null)
  } catch (error) {
    return { ...found, loadable: [], providers, machine: `the engine does not start: ${messageOf(error)}` }
  }
  const machine = { memory: totalMemory(), cores: availableParallelism(), gpu: hardware.gpu }
  const choice = await chooseDefault(machine, found.loadable)
  return { ...found, providers, machine: describeMachine(machine), hardware, choice }
}
