import { join } from "node:path"
import { SetupError } from "../config/errors.js"
import { requireEngine } from "../engine/process/engine-process.js"
import { buildFromSource } from "../models/llama-server/build.js"
import {
  hasLibraries,
  install,
  LLAMA_CPP_RELEASE,
  pulledFolder,
  pulledProgram,
} from "../models/llama-server/installed.js"
import { examineProgram } from "../models/llama-server/program.js"
import { downloadRelease } from "../models/llama-server/release.js"
import { folders } from "../server/home.js"
import { downloadOptions } from "../server/model-store.js"
import { notice, progressBar, say } from "../server/terminal.js"
import { askEngine } from "./ask-engine.js"

async function checkProgram(path: string): Promise<void> {
  const program = await examineProgram(path)
  if (program.state === "current") return
  const problem =
    program.state === "broken" ? `does not run here: ${program.reason}` : `is ${program.version}`
  throw new SetupError(`The new llama-server is not installed, because it ${problem}`)
}

async function installProgram(build: boolean): Promise<void> {
  const bundle = join(requireEngine(), "llama", "gitRelease.bundle")
  const gpu = (await askEngine("detectHardware", null)).gpu?.kind
  const { platform, arch, env } = process
  if (build) notice(`Compiling mtmd and llama-server ${LLAMA_CPP_RELEASE}. That takes a minute or a few.`)
  const installer = build
    ? buildFromSource(bundle)
    : downloadRelease({ platform, arch, gpu }, env, downloadOptions, progressBar)
  const onWait = (): void => notice("Waiting for another pull of llama-server.")
  await install(folders.programs(), { onWait }, installer, checkProgram)
}

export async function pullLlamaServer({ build = false }: { build?: boolean }): Promise<void> {
  const path = pulledProgram(folders.programs())
  if (hasLibraries(pulledFolder()) && (await examineProgram(path)).state === "current")
    notice("llama-server is installed already. To get it anew, first delete its folder.")
  else await installProgram(build)
  say(`Ready: ${path}`)
}
