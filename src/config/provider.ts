import type { Quirks } from "../../adapters/internal/quirks.js"
import { PROVIDER_PROTOCOLS, type ProviderProtocol } from "../../adapters/registry.js"
import { checkConfig, configError } from "./errors.js"
import { PRESETS } from "./presets.js"
import { providerSchema } from "./schema.js"

export type Environment = Record<string, string | undefined>

export interface ProviderConfig {
  name: string
  protocol: ProviderProtocol
  baseUrl: string
  apiKey?: string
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
  const { protocol, base_url, api_key_env, issuer = own.preset } = { ...preset, ...own }
  if (!protocol)
    throw configError(
      origin,
      at("protocol"),
      `is required without a preset: ${PROVIDER_PROTOCOLS.join(", ")}`,
    )
  if (!base_url) throw configError(origin, at("base_url"), "is required")
  const url = new URL(base_url)
  url.pathname = url.pathname.replace(/\/+$/, "").replace(SURPLUS[protocol], "")
  return {
    name,
    protocol,
    baseUrl: url.href,
    apiKey: api_key_env && readSecret(api_key_env, env, origin, at("api_key_env")),
    issuer,
    quirks: { ...preset?.quirks, ...own.quirks },
  }
}
