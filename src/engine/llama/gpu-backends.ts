import { execFile } from "node:child_process"
import { realpathSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname } from "node:path"
import koffi from "koffi"
import { messageOf } from "../../../adapters/internal/errors.js"
import type { GpuModule } from "../../models/llama-server/gpu-modules.js"
import { listGpus } from "./devices.js"
import { keptLoaded, type Library } from "./library.js"

const TRIAL_TIMEOUT_MS = 60_000
/**
 * A script whose arguments are koffi's path and then the libraries, with the backend last. It skips the drivers' exit
 * handlers.
 */
const TRIAL = `
const [koffi, ...files] = process.argv.slice(1)
const libraries = files.map((file) => require(koffi).load(file))
libraries.at(-1).func("void *ggml_backend_init()")()
require("node:fs").writeSync(1, "started")
process.kill(process.pid, "SIGKILL")`

/** A broken driver can crash or hang the process that loads it, so it is first loaded in a throwaway process. */
function survivesStart(cwd: string, files: string[]): Promise<boolean> {
  const args = ["-e", TRIAL, createRequire(import.meta.url).resolve("koffi"), ...files]
  const options = { cwd, timeout: TRIAL_TIMEOUT_MS, killSignal: "SIGKILL", windowsHide: true } as const
  return new Promise((resolve) => {
    execFile(process.execPath, args, options, (_, stdout) => resolve(stdout.endsWith("started")))
  })
}

/**
 * Loads with `folder` as the working directory. Windows, and npm's backends on Linux, look there for a driver, and the
 * user's may be untrusted.
 */
function loadFrom(folder: string, files: string[]): void {
  let previous = folder
  try {
    previous = realpathSync.native(".")
  } catch {
    // The working directory has been deleted, so there is none to go back to.
  }
  process.chdir(folder)
  try {
    keptLoaded.push(...files.map((file) => koffi.load(file)))
  } finally {
    process.chdir(previous)
  }
}

/** Gives llama.cpp the GPUs that a module drives. If there are none, says why. */
export async function loadGpuModule(c: Library, { file, needs }: GpuModule): Promise<string | undefined> {
  const [folder, files] = [dirname(file), [...needs, file]]
  try {
    loadFrom(folder, files)
  } catch (error) {
    return messageOf(error)
  }
  if (!(await survivesStart(folder, files))) return "its driver crashes as it starts"
  c.ggml_backend_load(file)
  return listGpus(c).length > 0 ? undefined : "its driver finds no GPU"
}
