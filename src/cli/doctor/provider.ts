import type { ErrorKind, ProxyError } from "../../../adapters/internal/errors.js"
import type { Config } from "../../config/config.js"
import type { ProviderConfig } from "../../config/provider.js"
import { Provider } from "../../providers/provider.js"
import { nodeTransport } from "../../server/node-transport.js"
import { type Finding, findingsAbout, type Report } from "./finding.js"

const CONNECTION = "Check its base_url and your connection, and that its server is running."
const KEY = "Put a valid key in the variable of its preset, or name another with api_key_env."
const LATER = "The fault is the provider's. Try again later."

/** When listing models fails in these ways, the provider may still serve requests. */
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

function findingForError(report: Report, { kind, message }: ProxyError): Finding {
  const [text, warning] = [message.slice(0, 300), WARNINGS[kind]]
  return warning
    ? report.warn(text, warning)
    : report.fail(text, FAILURES[kind] ?? "Check its base_url, protocol and key.")
}

/** A provider that has a list of keys, once for each of them. */
export function withEachKey(provider: ProviderConfig): ProviderConfig[] {
  return provider.keyList?.map((key) => ({ ...provider, apiKey: key.secret, keyList: [key] })) ?? [provider]
}

/** Asks each of a provider's addresses for its models, which costs nothing. */
export async function checkProvider(provider: ProviderConfig, config: Config): Promise<Finding[]> {
  const results = await new Provider(provider, nodeTransport, config).check()
  const key = provider.keyList?.[0]?.variable
  return results.flatMap(({ address, models: listed = [], error }) => {
    const report = findingsAbout(`provider ${provider.name}${key ? ` with ${key}` : ""} at ${address}`)
    // Such a provider is sent each client's own key. We have none, so a refusal is expected.
    if (provider.passKey && !provider.apiKey && error && FAILURES[error.kind] === KEY)
      return [report.ok("answers, and is sent each client's own key")]
    if (provider.account && error) return [report.fail(error.message, "See docs/clouds.md.")]
    if (provider.account)
      return [report.ok("has credentials. They were not tried, since only a paid request could")]
    if (error) return [findingForError(report, error)]
    const unlisted = [...config.models].flatMap(([name, model]) => {
      const id = "provider" in model && model.provider === provider.name && (model.model ?? name)
      if (!id || listed.length === 0 || listed.includes(id) || listed.includes(`${id}:latest`)) return []
      const advice = `Unless it is an alias there, set its model to one of: ${listed.slice(0, 10).join(", ")}${listed.length > 10 ? ", …" : ""}`
      return findingsAbout(`model ${name}`).warn(`${provider.name} does not list "${id}"`, advice)
    })
    return [
      report.ok(
        `answers ${provider.apiKey ? "to its key" : "without a key"}, and lists ${listed.length} model${listed.length === 1 ? "" : "s"}`,
      ),
      ...unlisted,
    ]
  })
}
