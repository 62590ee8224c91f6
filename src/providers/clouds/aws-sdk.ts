import { fromIni } from "@aws-sdk/credential-provider-ini"
import { fromWebToken } from "@aws-sdk/credential-provider-web-identity"
import { parseKnownFiles } from "@smithy/core/config"
import type { HttpRequest } from "@smithy/core/protocols"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import type { AwsIdentity, AwsKeys, CredentialFetch } from "../../config/clouds.js"

// AWS's own credential providers. They need Node, so only its host imports this file.

// With `defaults_mode = auto`, or without a region, the SDK would ask the instance's metadata address where it runs.
// This variable is the only switch that all of its clients obey.
process.env.AWS_EC2_METADATA_DISABLED = "true"
// On Node 20 the SDK would print a warning about its future releases into our log.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true"

/** Settings that make the SDK send through our transport, so that the proxy variables and our timeouts apply. */
function clientSettings(region: string, fetch: CredentialFetch) {
  const requestHandler = {
    async handle({ protocol, hostname, port, path, query, headers, body }: HttpRequest) {
      const url = new URL(path, `${protocol}//${hostname}:${port ?? ""}`)
      url.search = new URLSearchParams(query as Record<string, string>).toString()
      const reply = await fetch({ url: url.href, headers, body })
      return { response: { statusCode: 200, headers: {}, body: new TextEncoder().encode(reply) } }
    },
  }
  // A region in `clientConfig` would override a profile's `sso_region`.
  return { clientConfig: { requestHandler, maxAttempts: 1 }, parentClientConfig: { requestHandler, region } }
}

/** The settings of a profile, and of each profile that it takes its keys from. */
async function profileChain(profile: string): Promise<Record<string, string | undefined>[]> {
  const profiles = await parseKnownFiles({ ignoreCache: true })
  const names = new Set([profile])
  for (const name of names) names.add(profiles[name]?.source_profile ?? name)
  return [...names].map((name) => profiles[name] ?? {})
}

export async function awsKeys(
  identity: AwsIdentity,
  region: string,
  fetch: CredentialFetch,
): Promise<AwsKeys> {
  const settings = clientSettings(region, fetch)
  if (typeof identity !== "string") return fromWebToken({ ...identity, ...settings })()
  const chain = await profileChain(identity)
  // The SDK's other sources are built-in metadata addresses, which it asks whatever the switch above says.
  if (chain.some(({ credential_source = "Environment" }) => credential_source !== "Environment"))
    throw new Error("its credential_source is a metadata server, which Dragoman does not look for")
  try {
    return await fromIni({ profile: identity, ignoreCache: true, ...settings })()
  } catch (error) {
    if (error instanceof ProxyError) throw error
    // The SDK's message quotes the command and its output, and clients can read our errors.
    const runsProgram = chain.some(({ credential_process }) => credential_process)
    throw new Error(runsProgram ? "its credential_process gave no keys" : messageOf(error))
  }
}
