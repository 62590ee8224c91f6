import { PROVIDER_PROTOCOLS, type ProviderProtocol } from "../../adapters/registry.js"
import type { Quirks } from "../../adapters/transform/quirks.js"
import { checkConfig, configError } from "./errors.js"
import { PRESETS } from "./presets.js"
import { providerSchema, type Timeouts } from "./schema.js"

export type Environment = Record<string, string | undefined>

export interface ProviderConfig {
  name: string
  protocol: ProviderProtocol
  /** More than one make a pool. */
  baseUrls: string[]
  apiKey?: string
  /** Whether it is sent the client's own key. */
  passKey?: boolean
  /** Sent with every request. The names are in lower case. */
  headers?: Record<string, string>
  retries?: number
  timeouts?: Partial<Timeouts>
  issuer?: string
  quirks: Quirks
}

/** What people paste at the end of a base URL, and each protocol's requests add themselves. */
const SURPLUS: Record<ProviderProtocol, RegExp> = {
  "openai-chat": /\/chat\/completions$/,
  "openai-responses": /\/responses$/,
  anthropic: /\/v1(\/messages)?$/,
  gemini: /\/v1(beta)?$/,
  ollama: /\/(v1|api(\/chat)?)$/,
}

export function readSecret(variable: string, env: Environment, origin: string, key: string): string {
  const secret = env[variable]?.trim()
  if (!secret) throw configError(origin, key, `the environment variable ${variable} is not set`)
  if (!/^[ -~]+$/.test(secret))
    throw configError(origin, key, `${variable} holds characters that no header can carry`)
  return secret
}

export function resolveProvider(
  name: string,
  table: unknown,
  env: Environment,
  origin: string,
  key: string,
): ProviderConfig {
  const own = checkConfig(providerSchema, table, origin, key)
  const preset = own.preset ? PRESETS[own.preset] : undefined
  const at = (field: string): string => (key ? `${key}.${field}` : field)
  const { protocol, base_url, issuer = own.preset } = { ...preset, ...own }
  const keyVariable = own.api_key_env ?? (own.pass_key ? undefined : preset?.api_key_env)
  if (!protocol)
    throw configError(
      origin,
      at("protocol"),
      `is required without a preset: ${PROVIDER_PROTOCOLS.join(", ")}`,
    )
  if (!base_url) throw configError(origin, at("base_url"), "is required")
  const baseUrls = [base_url].flat().map((pasted) => {
    const url = new URL(pasted)
    url.pathname = url.pathname.replace(/\/+$/, "").replace(SURPLUS[protocol], "")
    return url.href
  })
  return {
    name,
    protocol,
    baseUrls: [...new Set(baseUrls)],
    apiKey: keyVariable && readSecret(keyVariable, env, origin, at("api_key_env")),
    passKey: own.pass_key,
    headers: own.headers,
    retries: own.retries,
    timeouts: own.timeouts,
    issuer,
    quirks: { ...preset?.quirks, ...own.quirks },
  }
}
