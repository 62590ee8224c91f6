import type { Config } from "../config/config.js"
import { PRESETS } from "../config/presets.js"
import { secretsOf } from "../config/provider.js"

/** Our own variables, such as the tunnel's token, and the headers that authorise traces. */
const OWN_VARIABLE = /^(DRAGOMAN_|OTEL_\w*HEADERS$)/
/** llama-server reads these as flags, which could change its address or how it shares its cache. */
const LLAMA_FLAG = /^LLAMA_ARG_/

/**
 * The shell's variables that a command inherits. Left out are our own, any that holds a key of the configuration, and
 * any that a preset would read a key from.
 */
export function inheritedVariables(shell: NodeJS.ProcessEnv, config: Config): NodeJS.ProcessEnv {
  const providers = [...config.providers.values()]
  const secrets = [
    ...providers.flatMap(secretsOf),
    ...config.keys.map(({ secret }) => secret),
    config.search?.apiKey,
  ]
  const names = [...Object.values(PRESETS).map(({ api_key_env }) => api_key_env), config.storage?.url_env]
  const isSecret = (name: string, value = ""): boolean =>
    OWN_VARIABLE.test(name) || names.includes(name) || secrets.includes(value.trim())
  const kept = Object.entries(shell).filter(
    ([name, value]) => !isSecret(name, value) && !LLAMA_FLAG.test(name),
  )
  return Object.fromEntries(kept)
}
