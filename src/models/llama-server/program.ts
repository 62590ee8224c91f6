import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { messageOf } from "../../../adapters/internal/errors.js"
import { LLAMA_CPP_RELEASE } from "./installed.js"

/** A llama-server on this machine. A `current` one is at least as new as the embedded llama.cpp, and can be a runner. */
export type ServerProgram =
  | { path: string; state: "current" | "older"; version: string }
  | { path: string; state: "broken"; reason: string }

/** A first start compiles Metal's shaders, or waits for a virus scanner. */
const TIMEOUT_MS = 60_000

/** Builds from before llama.cpp had numbered releases give only a build number. */
function isCurrent(version: string): boolean {
  const [release] = /^\d+\.\d+\.\d+/.exec(version) ?? []
  return release !== undefined && `v${release}`.localeCompare(LLAMA_CPP_RELEASE, "en", { numeric: true }) >= 0
}

export async function examineProgram(path: string): Promise<ServerProgram> {
  try {
    const { stdout, stderr } = await promisify(execFile)(path, ["--version"], { timeout: TIMEOUT_MS })
    const version = /^version: (.*\S)/m.exec(stdout + stderr)?.[1] ?? "unknown"
    return { path, state: isCurrent(version) ? "current" : "older", version }
  } catch (error) {
    return { path, state: "broken", reason: messageOf(error).trim().split("\n").at(-1) ?? "" }
  }
}
