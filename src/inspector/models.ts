import type { Config } from "../config/config.js"
import { priceOf } from "../gateway/routing/chain.js"
import type { Router } from "../gateway/routing/router.js"
import type { ModelView, ProviderModels } from "./api.js"

export async function viewModels(
  { models }: Config,
  { directory, defaultModel = "" }: Router,
): Promise<ModelView[]> {
  const views = [...directory.models].map(async ([name, entry]): Promise<ModelView> => {
    const { backend, fallbacks = [] } = entry
    const model = models.get(name)
    const pool = (model && "provider" in model && directory.providers.get(model.provider)?.endpoints) || []
    return {
      name,
      backend: backend.name,
      isDefault: directory.find(defaultModel, true)?.model === name,
      contextSize: (await backend.describe(false)).contextSize,
      fallbacks: fallbacks.map((target) => target.model),
      price: priceOf(entry),
      local: backend.kind === "local" ? await backend.status() : undefined,
      members:
        pool.length > 1
          ? { up: pool.filter(({ health }) => !health.ejected).length, all: pool.length }
          : undefined,
    }
  })
  return Promise.all(views)
}

/** Asks each provider for its list. One that gives none has no names here: none is made up. */
export function listProviderModels({ directory }: Router): Promise<ProviderModels[]> {
  const lists = [...directory.providers].map(async ([name, provider]) => {
    const prefix = provider === directory.passThrough ? "" : `${name}/`
    return { provider: name, names: (await provider.modelNames()).map((id) => prefix + id) }
  })
  return Promise.all(lists)
}
