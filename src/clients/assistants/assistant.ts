import type { JsonObject } from "../../../adapters/util/json.js"
import type { ServerInfo } from "../connection.js"

/** A text, or the path of one of a setup's `files`. The empty name is their folder. */
export type Word = string | { file: string }

/** The settings that point one run of a client at a server. The API key is added separately. */
export interface Setup {
  /** Environment variables. One that is `undefined` keeps the user's value. */
  env?: Record<string, Word | number | undefined>
  args?: Word[]
  /** By name. They are written into a folder of Dragoman's, and never hold a key. */
  files?: Record<string, string>
  home?: ClientHome
}

/** A separate home folder, for a client that reads some settings only from a file. The user's file is not changed. */
export interface ClientHome {
  /** The environment variable that sets the client's home folder. */
  variable: string
  /** Where that folder is in the user's home, if the variable is not set. */
  usual: string
  /** The folder within it that holds `settings.json`. */
  folder: string
  settings: JsonObject
  /** The user's other files in that folder, which are linked into the separate home. */
  linked: string[]
}

/** A coding assistant that runs in a terminal. */
export interface Assistant {
  title: string
  command: string
  /** The command that installs it. */
  install: string
  keyVariable: string
  /** In a smaller window, the client's system prompt and reserved tokens leave too little room to work. */
  minContextSize: number
  setup(connection: ServerInfo): Setup
}

/** A setup's environment variables, without the undefined ones. */
export function variablesOf({ env, home }: Setup): [name: string, value: Word][] {
  return Object.entries({ ...env, ...(home && { [home.variable]: { file: "" } }) }).flatMap(
    ([name, value]) =>
      value === undefined ? [] : [[name, typeof value === "number" ? String(value) : value]],
  )
}
