import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { messageOf } from "../../../adapters/internal/errors.js"
import { hasLibraries, LLAMA_CPP_RELEASE, programIn } from "./installed.js"

/** A first start compiles Metal's shaders, or waits for a virus scanner. */
const TIMEOUT_MS = 60_000

/** What is wrong with a pulled folder, if anything. Starting its program loads all of its libraries. */
export async function faultOf(folder: string): Promise<string | undefined> {
  if (!hasLibraries(folder)) return "lacks its libraries"
  try {
    const options = { timeout: TIMEOUT_MS, windowsHide: true }
    const { stdout, stderr } = await promisify(execFile)(programIn(folder), ["--version"], options)
    const version = /^version: ([\d.]+)/m.exec(stdout + stderr)?.[1] ?? "unknown"
    return `v${version}` === LLAMA_CPP_RELEASE ? undefined : `is version ${version}, not ${LLAMA_CPP_RELEASE}`
  } catch (error) {
    return `does not run here: ${messageOf(error).trim().split("\n").at(-1)}`
  }
}
