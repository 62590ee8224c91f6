import { readFileSync } from "node:fs"
import { parseEnv } from "node:util"
import { messageOf } from "../../adapters/internal/errors.js"
import { configError } from "../config/errors.js"
import { decodeText, envFilePath } from "./home.js"

/** The environment without `.env`. Programs that we start get this one, so that they see none of its keys. */
export const shellEnvironment: NodeJS.ProcessEnv = { ...process.env }

/** The variables that the last reading of `.env` set. */
let applied: string[] = []

const ASSIGNMENT = /^\s*(#|$|(export )?[A-Za-z_]\w*\s*=)/

export function readEnvFile(): Record<string, string> {
  const path = envFilePath()
  let bytes: Buffer
  try {
    bytes = readFileSync(path)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return {}
    throw configError(path, "", messageOf(error))
  }
  const lines = decodeText(bytes, path).split(/\r\n?|\n/)
  const variables: Record<string, string> = {}
  // Node's parser would join a bad line to the next one's name, so it gets checked lines, one at a time.
  for (const [at, line] of lines.entries()) {
    // The line is not quoted, since it may hold a key.
    if (!ASSIGNMENT.test(line)) throw configError(path, `line ${at + 1}`, "expected NAME=value")
    if (!/^\s*#/.test(line)) Object.assign(variables, parseEnv(line.trim().replace(/\s*=\s*/, "=")))
  }
  if ("DRAGOMAN_HOME" in variables)
    throw configError(path, "DRAGOMAN_HOME", "cannot be set here, since it says where this file is")
  return variables
}

/** Adds the variables of `.env` to the environment, in place of any earlier reading. The shell's own win. */
export function loadEnvFile(): void {
  const variables = Object.entries(readEnvFile()).filter(([name]) => !shellEnvironment[name])
  for (const name of applied) delete process.env[name]
  Object.assign(process.env, Object.fromEntries(variables))
  applied = variables.map(([name]) => name)
}
