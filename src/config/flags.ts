import type { Config } from "./config.js"
import type { Environment } from "./environment.js"
import { checkConfig, configError } from "./errors.js"
import { resolveProvider } from "./provider.js"
import { type LocalModelConfig, localModelSchema, serverSchema } from "./schema.js"

export interface ServeFlags {
  host?: string
  port?: string
  model?: string
  provider?: string
  upstream?: string
  protocol?: string
  apiKeyEnv?: string
  context?: string
  threads?: string
  /** The model for which another command has started this server. `true` stands for the default one. */
  needs?: string | true
}

/** A model's name, from its source. */
export function nameOfSource(source: string): string {
  if (source.startsWith("ollama:")) return source.slice("ollama:".length).replace(/:latest$/, "")
  const path = source.startsWith("hf:") ? (source.split(":")[1] ?? source) : source
  const last = path.split(/[\\/]/).findLast(Boolean) ?? source
  return last.replace(/(-00001-of-\d{5})?[.-]gguf$/i, "")
}

/** Makes a local model the default, and the answer to every name that nothing else claims. */
export function addCatchAllModel(config: Config, source: string): LocalModelConfig {
  for (const model of config.models.values()) model.aliases = model.aliases.filter((alias) => alias !== "*")
  const name = nameOfSource(source)
  const model = checkConfig(localModelSchema, { gguf: source, aliases: ["*"] }, "--model", "")
  config.models.set(name, model)
  config.server.default_model = name
  return model
}

function applyAddress({ server }: Config, flags: ServeFlags, env: Environment): void {
  server.host = flags.host ?? (env.DRAGOMAN_HOST?.trim() || server.host)
  const [origin, port] =
    flags.port === undefined ? ["DRAGOMAN_PORT", env.DRAGOMAN_PORT || undefined] : ["--port", flags.port]
  if (port === undefined) return
  const checked = serverSchema.shape.port.safeParse(port.trim() === "" ? Number.NaN : Number(port))
  if (!checked.success) throw configError(origin, "", `"${port}" is not a port from 0 to 65535`)
  server.port = checked.data
}

function applyProvider(config: Config, flags: ServeFlags, env: Environment): void {
  const { provider: preset, upstream: base_url, protocol, apiKeyEnv: api_key_env } = flags
  if (!preset && !base_url) {
    if (protocol || api_key_env)
      throw configError(protocol ? "--protocol" : "--api-key-env", "", "needs --upstream or --provider")
    return
  }
  if (!preset && !protocol) throw configError("--upstream", "", "needs --protocol")
  const name = preset ?? "upstream"
  config.passThrough = name
  // A provider of that name in the file is the one that the user means.
  if (config.providers.has(name) && !base_url && !protocol && !api_key_env) return
  const table = Object.fromEntries(
    Object.entries({ preset, base_url, protocol, api_key_env }).filter(([, value]) => value),
  )
  const flag = preset ? `--provider ${preset}` : "--upstream"
  const provider = resolveProvider(name, table, { origin: flag, env }, "")
  // The command line asked for this provider, so a missing key is an error, and not a warning.
  const [unset] = provider.missingKey ?? []
  if (unset) throw configError(flag, "api_key_env", `the environment variable ${unset} is not set`)
  config.providers.set(name, provider)
}

/** `--context` and `--threads`, which apply to every local model. */
export function localSettings(flags: ServeFlags): Pick<LocalModelConfig, "context" | "threads"> {
  const settings: Pick<LocalModelConfig, "context" | "threads"> = {}
  for (const key of ["context", "threads"] as const) {
    const text = flags[key]
    if (text === undefined) continue
    const { data, error } = localModelSchema.shape[key].safeParse(Number(text))
    if (error) {
      const reason = /^\d+$/.test(text) ? error.issues[0]?.message : "Write a whole number, in digits"
      throw configError(`--${key}`, "", `"${text}" cannot be used. ${reason}`)
    }
    settings[key] = data
  }
  return settings
}

/** Flags beat the environment, which beats the file. */
export function applyFlags(config: Config, flags: ServeFlags, env: Environment): void {
  applyAddress(config, flags, env)
  applyProvider(config, flags, env)
  if (flags.model !== undefined) addCatchAllModel(config, flags.model)
}
