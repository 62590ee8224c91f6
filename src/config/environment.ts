export type Environment = Record<string, string | undefined>

/**
 * Passed by commands that check a configuration and can do without its secrets.
 * It collects the variables that should hold a secret and are not set.
 */
export type UnsetVariables = Set<string>

/** A variable's secret. With `unset`, a missing one is recorded there, and the variable's name stands in for it. */
export function secretIn(env: Environment, variable: string, unset?: UnsetVariables): string | undefined {
  const secret = env[variable]?.trim()
  if (secret) return secret
  unset?.add(variable)
  return unset && variable
}
