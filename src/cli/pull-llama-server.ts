import { join } from "node:path"
import { messageOf } from "../../adapters/internal/errors.js"
import { SetupError } from "../config/errors.js"
import type { Hardware } from "../engine/hardware.js"
import { requireEngine } from "../engine/process/engine-process.js"
import { buildFromSource } from "../models/llama-server/build.js"
import { type BuildChoice, chooseBuild, hasGain } from "../models/llama-server/builds.js"
import {
  type Installer,
  install,
  LLAMA_CPP_RELEASE,
  pulledFolder,
  pulledProgram,
} from "../models/llama-server/installed.js"
import { filesIn } from "../models/llama-server/library-files.js"
import { faultOf } from "../models/llama-server/program.js"
import { ADVICE, downloadRelease } from "../models/llama-server/release.js"
import { detectSystem } from "../models/llama-server/system.js"
import { downloadOptions } from "../server/model-store.js"
import { notice, progressBar, say } from "../server/terminal.js"
import { askEngine } from "./ask-engine.js"
import { describeDevice } from "./describe-engine.js"

async function compiler(): Promise<Installer> {
  const bundle = join(requireEngine(), "llama", "gitRelease.bundle")
  const { gpu } = await askEngine("detectHardware", null)
  notice(`Compiling mtmd and llama-server ${LLAMA_CPP_RELEASE}. That takes a minute or a few.`)
  return buildFromSource(bundle, gpu?.module)
}

function downloader(choice: BuildChoice): Installer {
  if (choice.refusal) throw new SetupError(`llama.cpp ${LLAMA_CPP_RELEASE} ${choice.refusal}. ${ADVICE}`)
  return downloadRelease(choice, process.env, downloadOptions, progressBar)
}

/** Runs a folder's program, and then the engine on its libraries. */
async function tryFolder(folder: string): Promise<{ fault?: string; hardware?: Hardware }> {
  const fault = await faultOf(folder)
  if (fault) return { fault }
  try {
    const hardware = await askEngine("detectHardware", folder)
    if (hardware.faults.pulled) throw new Error(hardware.faults.pulled)
    return { hardware }
  } catch (error) {
    // If the engine fails with npm's libraries too, the pull is not at fault, and its program can serve as a command.
    const startsWithout = await askEngine("detectHardware", "").catch(() => false)
    return startsWithout ? { fault: `has libraries that the engine cannot use: ${messageOf(error)}` } : {}
  }
}

export async function pullLlamaServer({ build = false }: { build?: boolean }): Promise<void> {
  const folder = pulledFolder()
  const choice = build ? undefined : chooseBuild(await detectSystem())
  const suitsGpu = !choice || hasGain(filesIn(folder), choice)
  if (suitsGpu && !(await tryFolder(folder)).fault) {
    notice("llama-server is installed already. To get it anew, first delete its folder.")
    return say(`Ready: ${pulledProgram()}`)
  }
  const onWait = (): void => notice("Waiting for another pull of llama-server.")
  const installer = choice ? downloader(choice) : await compiler()
  const hardware = await install(folder, { onWait }, installer, async (target) => {
    const { fault, hardware } = await tryFolder(target)
    if (!fault) return hardware
    throw new SetupError(
      `The new llama-server is not installed, because it ${fault}. ${build ? "" : ADVICE}`.trim(),
    )
  })
  if (hardware)
    notice(`From their next load, models can read images, and run on ${describeDevice(hardware)}.`)
  say(`Ready: ${pulledProgram()}`)
}
