import type { ErrorKind, ProxyError } from "../../../adapters/internal/errors.js"
import type { Config } from "../../config/config.js"
import type { ProviderConfig } from "../../config/provider.js"
import { Provider } from "../../providers/provider.js"
import { nodeTransport } from "../../server/node-transport.js"
import { about, type Finding } from "./finding.js"

const CONNECTION = "Check its base_url and your connection, and that its server is running."
const KEY = "Put a valid key in the variable of its preset, or name another with api_key_env."
const LATER = "The fault is the provider's. Try again later."

/** A listing that fails in these ways says nothing against the rest of the provider. */
const WARNINGS: Partial<Record<ErrorKind, string>> = {
  "not-found": "Some servers list no models. If requests fail too, check its base_url and protocol.",
  "rate-limit": "Wait, or check the account's limits and credit.",
}

const FAILURES: Partial<Record<ErrorKind, string>> = {
  unreachable: CONNECTION,
  timeout: CONNECTION,
  authentication: KEY,
  permission: KEY,
  overloaded: LATER,
  internal: LATER,
}

function judgeError(is: ReturnType<typeof about>, { kind, message }: ProxyError): Finding {
  const [text, warning] = [message.slice(0, 300), WARNINGS[kind]]
  return warning
    ? is.warn(text, warning)
    : is.fail(text, FAILURES[kind] ?? "Check its base_url, protocol and key.")
}

/** Asks each of a provider's addresses for its models, which costs nothing. */
export async function checkProvider(provider: ProviderConfig, config: Config): Promise<Finding[]> {
  const results = await new Provider(provider, nodeTransport, config).check()
  return results.flatMap(({ address, models: listed = [], error }) => {
    const is = about(`provider ${provider.name} at ${address}`)
    // It refuses us because it is sent each client's own key, and we have none.
    if (provider.passKey && !provider.apiKey && error && FAILURES[error.kind] === KEY)
      return [is.ok("answers, and is sent each client's own key")]
    if (error) return [judgeError(is, error)]
    const unlisted = [...config.models].flatMap(([name, model]) => {
      const id = "provider" in model && model.provider === provider.name && (model.model ?? name)
      if (!id || listed.length === 0 || listed.includes(id) || listed.includes(`${id}:latest`)) return []
      const advice = `Unless it is an alias there, set its model to one of: ${listed.slice(0, 10).join(", ")}${listed.length > 10 ? ", …" : ""}`
      return about(`model ${name}`).warn(`${provider.name} does not list "${id}"`, advice)
    })
    return [
      is.ok(
        `answers ${provider.apiKey ? "to its key" : "without a key"}, and lists ${listed.length} model${listed.length === 1 ? "" : "s"}`,
      ),
      ...unlisted,
    ]
  })
}
