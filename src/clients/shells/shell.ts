/** A text, or a path within the user's home folder. */
export type ScriptWord = string | { inHome: string }

/** A script that writes some files, and then runs a program. */
export interface Script {
  /** By their paths within the user's home folder. */
  files: [path: string, text: string][]
  /** A value with `variable` is that of another environment variable. */
  env: [name: string, value: ScriptWord | { variable: string }][]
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
