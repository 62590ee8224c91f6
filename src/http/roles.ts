import type { Access } from "../caller.js"
import type { Config } from "../config/config.js"
import type { Router } from "../gateway/routing/router.js"

/** What no protocol's listing can say about the models. `launch` passes it on to clients. */
export interface Roles {
  /** The configured ones, without the many that a pass-through provider may list. */
  models: string[]
  small_model?: string
  /** Each alias, with its model. */
  aliases: Record<string, string>
}

export function aliasesOf({ models }: Config, names: string[]): Roles["aliases"] {
  return Object.fromEntries(
    names.flatMap((name) => models.get(name)?.aliases.map((alias) => [alias, name]) ?? []),
  )
}

/** Leaves out the models that this caller may not use. */
export function rolesOf(config: Config, router: Router, access: Access): Roles {
  function isUsable(name: string): boolean {
    try {
      return Boolean(router.resolve(name, access))
    } catch {
      return false
    }
  }
  const models = [...router.directory.models.keys()].filter(isUsable)
  const small = config.server.small_model
  return {
    models,
    small_model: small && isUsable(small) ? small : undefined,
    aliases: aliasesOf(config, models),
  }
}
