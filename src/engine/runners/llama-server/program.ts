import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { promisify } from "node:util"
import which from "which"
import { messageOf } from "../../../../adapters/internal/errors.js"
import { LLAMA_CPP_RELEASE } from "../../../models/llama-server/installed.js"

/** A llama-server on this machine. A `current` one is at least as new as the embedded llama.cpp, and can be a runner. */
export type ServerProgram =
  | { path: string; state: "current" | "older"; version: string }
  | { path: string; state: "broken"; reason: string }

export interface ServerGpu {
  name: string
  totalBytes: number
  freeBytes: number
}

/** A first start compiles Metal's shaders, or waits for a virus scanner. */
const TIMEOUT_MS = 60_000
const MEBIBYTE = 1024 * 1024

async function outputOf(path: string, flag: string): Promise<string> {
  const { stdout, stderr } = await promisify(execFile)(path, [flag], { timeout: TIMEOUT_MS })
  return stdout + stderr
}

/** Builds from before llama.cpp had numbered releases give only a build number. */
function isCurrent(version: string): boolean {
  const [release] = /^\d+\.\d+\.\d+/.exec(version) ?? []
  return release !== undefined && `v${release}`.localeCompare(LLAMA_CPP_RELEASE, "en", { numeric: true }) >= 0
}

export async function examineProgram(path: string): Promise<ServerProgram> {
  try {
    const version = /^version: (.*\S)/m.exec(await outputOf(path, "--version"))?.[1] ?? "unknown"
    return { path, state: isCurrent(version) ? "current" : "older", version }
  } catch (error) {
    return { path, state: "broken", reason: messageOf(error).trim().split("\n").at(-1) ?? "" }
  }
}

/** The one that `server_path` names. Without that, a current one: first the one that was pulled, then the path's. */
export async function findProgram(
  serverPath: string | undefined,
  pulled: string,
): Promise<ServerProgram | undefined> {
  if (serverPath) return examineProgram(serverPath)
  const own = existsSync(pulled) ? await examineProgram(pulled) : undefined
  if (own?.state === "current") return own
  const onPath = await which("llama-server", { nothrow: true })
  return onPath ? examineProgram(onPath) : own
}

/** The GPUs that this build can use. It lists accelerators such as BLAS too, which have no memory. */
export async function listGpus(path: string): Promise<ServerGpu[]> {
  const lines = (await outputOf(path, "--list-devices")).matchAll(
    /^ {2}\w+: (.*) \((\d+) MiB, (\d+) MiB free\)/gm,
  )
  return [...lines]
    .map(([, name = "", total, free]) => ({
      name,
      totalBytes: Number(total) * MEBIBYTE,
      freeBytes: Number(free) * MEBIBYTE,
    }))
    .filter(({ totalBytes }) => totalBytes > 0)
}
