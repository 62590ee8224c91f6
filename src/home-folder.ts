import { resolve } from "node:path"
import envPaths from "env-paths"

/** Where all state lives. */
export function homeFolder(): string {
  return resolve(process.env.DRAGOMAN_HOME || envPaths("dragoman", { suffix: "" }).data)
}
