import { configError } from "./errors.js"

export type Environment = Record<string, string | undefined>

/**
 * Passed by commands that check a configuration and can do without its secrets.
 * It collects the variables that should hold a secret and are not set.
 */
export type UnsetVariables = Set<string>

/** Where a table's text and secrets come from. `origin` is the file, flag or variable that messages cite. */
export interface ConfigSource {
  origin: string
  env: Environment
  unset?: UnsetVariables
}

/** A variable's secret. With `unset`, a missing one is recorded there, and the variable's name stands in for it. */
export function secretIn({ env, unset }: ConfigSource, variable: string): string | undefined {
  const secret = env[variable]?.trim()
  if (secret) return secret
  unset?.add(variable)
  return unset && variable
}

/** `key` is the one that names the variable. */
export function requireSecret(source: ConfigSource, variable: string, key: string): string {
  const secret = secretIn(source, variable)
  if (!secret) throw configError(source.origin, key, `the environment variable ${variable} is not set`)
  if (!/^[ -~]+$/.test(secret))
    throw configError(source.origin, key, `${variable} holds characters that no header can carry`)
  return secret
}
