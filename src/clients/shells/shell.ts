/** A text, a path within the user's home folder, or the value of an environment variable. */
export type ScriptWord = string | { inHome: string } | { variable: string }

/** A script that writes some files, and then runs a program. */
export interface Script {
  /** By their paths within the user's home folder. */
  files: [path: string, text: string][]
  env: [name: string, value: ScriptWord][]
  command: string
  args: ScriptWord[]
}

/** Writes commands for a user to copy into one kind of shell. */
export interface Shell {
  /** Quotes text as one argument. */
  word(text: string): string
  /** A command that posts JSON, with the bearer token that is in `keyVariable`. */
  post(url: string, json: string, keyVariable?: string): string
  script(script: Script): string
}
