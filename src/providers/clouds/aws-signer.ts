import { AwsV4Signer } from "aws4fetch"
import type { AwsAccount } from "../../config/clouds.js"
import { findAwsKeys } from "./aws-keys.js"
import type { CredentialSources, Grant } from "./sources.js"

/** How long keys without an expiry are kept. Other programs rewrite AWS's credentials file. */
const REREAD_MS = 2 * 60_000

/** Signs each request with Signature Version 4. */
export async function awsGrant(account: AwsAccount, sources: CredentialSources): Promise<Grant> {
  const { service, region } = account
  const { accessKeyId, secretAccessKey, sessionToken, expiration } = await findAwsKeys(account, sources)
  const keys = { accessKeyId, secretAccessKey, sessionToken }
  /** The signer's derived keys, one for each day. */
  const cache = new Map<string, ArrayBuffer>()
  return {
    name: "AWS keys",
    expiresAt: expiration?.getTime() ?? Date.now() + REREAD_MS,
    // When AWS refuses a signature it quotes the request, and the session token with it.
    secrets: Object.values(keys).filter((secret) => secret !== undefined),
    async headersFor({ method, url, headers, body }) {
      const signer = new AwsV4Signer({ method, url, headers, body, service, region, cache, ...keys })
      return Object.fromEntries((await signer.sign()).headers)
    },
    isRefusedBy: ({ status, message }) =>
      (status === 401 || status === 403) && /security token/i.test(message),
  }
}
