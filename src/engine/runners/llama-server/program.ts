import { existsSync } from "node:fs"
import which from "which"
import { messageOf } from "../../../../adapters/internal/errors.js"
import { LLAMA_CPP_RELEASE } from "../../../models/llama-server/installed.js"
import { outputOf } from "./query.js"

/** A llama-server on this machine. A `current` one is at least as new as the embedded llama.cpp, and can be a runner. */
export type ServerProgram =
  | { path: string; state: "current" | "older"; version: string }
  | { path: string; state: "broken"; reason: string }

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
