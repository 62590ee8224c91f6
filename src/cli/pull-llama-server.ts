import { join } from "node:path"
import { SetupError } from "../config/errors.js"
import { requireEngine } from "../engine/process/engine-process.js"
import { buildFromSource } from "../models/llama-server/build.js"
import { type Choice, chooseBuild, hasGain } from "../models/llama-server/builds.js"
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

async function compiler(): Promise<Installer> {
  const bundle = join(requireEngine(), "llama", "gitRelease.bundle")
  const { gpu } = await askEngine("detectHardware", null)
  notice(`Compiling mtmd and llama-server ${LLAMA_CPP_RELEASE}. That takes a minute or a few.`)
  return buildFromSource(bundle, gpu?.module)
}

function downloader(choice: Choice): Installer {
  if (choice.refusal) throw new SetupError(`llama.cpp ${LLAMA_CPP_RELEASE} ${choice.refusal}. ${ADVICE}`)
  return downloadRelease(choice, process.env, downloadOptions, progressBar)
}

export async function pullLlamaServer({ build = false }: { build?: boolean }): Promise<void> {
  const folder = pulledFolder()
  const choice = build ? undefined : chooseBuild(await detectSystem())
  const suitsGpu = !choice || hasGain(filesIn(folder), choice)
  if (suitsGpu && !(await faultOf(folder))) {
    notice("llama-server is installed already. To get it anew, first delete its folder.")
  } else {
    const onWait = (): void => notice("Waiting for another pull of llama-server.")
    await install(folder, { onWait }, choice ? downloader(choice) : await compiler(), async (target) => {
      const fault = await faultOf(target)
      if (fault)
        throw new SetupError(
          `The new llama-server is not installed, because it ${fault}. ${build ? "" : ADVICE}`.trim(),
        )
    })
    notice("A model that is loaded now gets the new libraries when it is next loaded.")
  }
  say(`Ready: ${pulledProgram()}`)
}
