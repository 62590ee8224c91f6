/** What the watchdog is to run. It is the only message that the watchdog gets. */
export interface Launch {
  program: string
  args: string[]
  env: NodeJS.ProcessEnv
  cwd: string
}

/** `ended` completes a sentence about the program, as in "exited with code 1". */
export type WatchdogReport = { pid: number } | { ended: string }
