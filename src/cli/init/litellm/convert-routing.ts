import { asList, isObject } from "../../../../adapters/util/json.js"
import type { Fields } from "./fields.js"
import type { Note, Tables } from "./tables.js"

/** LiteLLM writes these as a list of `{model: [other, …]}`. */
function listsByModel(value: unknown): Map<string, unknown[]> {
  const entries = asList(value).flatMap((item): [string, unknown][] =>
    isObject(item) ? Object.entries(item) : [["*", value]],
  )
  return new Map(entries.map(([name, others]) => [name, asList(others)]))
}

function addAliases(value: unknown, { models }: Tables, note: Note): void {
  for (const [alias, target] of Object.entries(isObject(value) ? value : {})) {
    const table = models.get(String(isObject(target) ? target.model : target))
    if (table) table.aliases = [...(table.aliases ?? []), alias]
    else note(alias, "this alias was left out, since its model was")
  }
}

/** Adds the aliases and fallbacks of `router_settings` and `litellm_settings` to the models' tables. */
export function convertRouting(settings: Fields, tables: Tables, note: Note): void {
  const { models, providers } = tables
  addAliases(settings.take("model_group_alias"), tables, note)
  addAliases(settings.take("model_alias_map"), tables, note)
  const general = listsByModel(settings.take("fallbacks"))
  const long = listsByModel(settings.take("context_window_fallbacks"))
  const usual = asList(settings.take("default_fallbacks"))
  const spares = new Map([...models].map(([name, { fallback = [] }]) => [name, fallback]))
  const ownName = (name: string): string | undefined =>
    models.has(name) ? name : [...models].find(([, { aliases }]) => aliases?.includes(name))?.[0]

  function resolve(model: string, others: unknown[]): string[] {
    return others.flatMap((other) => {
      const name = String(isObject(other) ? other.model : other)
      const found =
        ownName(name) ?? (providers.has(name.replace(/\/.*/, "")) && name.includes("/") ? name : undefined)
      if (!found) note(model, `its fallback ${name} was left out, since no model has that name`)
      return found && found !== model ? found : []
    })
  }

  for (const name of [...general.keys(), ...long.keys()])
    if (name !== "*" && !ownName(name))
      note(name, "its fallbacks were left out, since no model has that name")
  for (const [name, table] of models) {
    if ([...spares.values()].flat().includes(name)) continue
    const listed = (lists: Map<string, unknown[]>): unknown[] | undefined =>
      [name, ...(table.aliases ?? []), "*"].map((key) => lists.get(key)).find(Boolean)
    // Our fallbacks are not transitive, so a fallback's other deployments are listed too.
    const others = resolve(name, listed(general) ?? usual).flatMap((other) => [
      other,
      ...(spares.get(other) ?? []),
    ])
    const fallback = [...new Set([...(spares.get(name) ?? []), ...others])]
    table.fallback = fallback.length > 0 ? fallback : undefined
    const [first, second] = resolve(name, listed(long) ?? [])
    table.route = first && { long: first }
    if (second) note(name, `only the first of its context_window_fallbacks was converted`)
  }
}
