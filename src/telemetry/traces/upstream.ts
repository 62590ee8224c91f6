/** What a trace needs of the configuration's providers, by name. */
export type Providers = ReadonlyMap<string, { preset?: string; baseUrls: string[] }>

/** Where a try went, if that was to a provider. */
export interface Upstream {
  /** The provider's preset, or without one its name. */
  provider: string
  /** The model's id at the provider. */
  model: string
  address: string
}

/** Reads a backend's name: `provider/id`, and in a pool `provider/id@2`. `undefined` for a local model. */
export function upstreamOf(backend: string, providers: Providers): Upstream | undefined {
  const [, name = "", id = ""] = /^([^/]*)\/(.*)$/s.exec(backend) ?? []
  const provider = providers.get(name)
  if (!provider) return undefined
  const { preset = name, baseUrls } = provider
  const [, model = id, member = 1] = (baseUrls.length > 1 && /^(.*)@(\d+)$/s.exec(id)) || []
  const address = baseUrls[Number(member) - 1]
  return address ? { provider: preset, model, address } : undefined
}
