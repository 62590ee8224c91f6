import { existsSync, mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { pulledFolder, pulledProgram } from "../../src/models/llama-server/installed.js"
import { PEERS, scratchFolder } from "./processes.js"

/** What scripts/build-llama-server builds. */
const PROGRAMS = join(PEERS, "programs")

export const PULLED_SERVER = pulledProgram(PROGRAMS)

/** Makes a home look as it does after `dragoman pull llama-server --build`, so that its models can read images. */
export function withPulledLibraries(home = scratchFolder()): string {
  if (!existsSync(PULLED_SERVER))
    throw new Error(`${PULLED_SERVER} is missing. Run scripts/build-llama-server.`)
  const programs = join(home, "programs")
  mkdirSync(programs, { recursive: true })
  if (!existsSync(pulledFolder(programs)))
    symlinkSync(pulledFolder(PROGRAMS), pulledFolder(programs), "junction")
  return home
}
