import { AwsV4Signer } from "aws4fetch"
import type { AwsAccount, AwsKeys } from "../../config/clouds.js"
import type { Credentials } from "../credentials.js"
import { findAwsKeys } from "./aws-keys.js"
import { Renewed } from "./renewed.js"
import type { CredentialSources } from "./sources.js"

/** The signer keeps a derived key for each day and each secret. */
const DERIVED_KEYS_KEPT = 8
/** How long keys without an expiry are kept. Other programs rewrite AWS's credentials file. */
const REREAD_MS = 2 * 60_000

/** Signs each request with Signature Version 4. */
export function awsCredentials(account: AwsAccount, sources: CredentialSources): Credentials {
  const { service, region } = account
  const keys = new Renewed<AwsKeys>(async () => {
    const { accessKeyId, secretAccessKey, sessionToken, expiration } = await findAwsKeys(account, sources)
    const value = { accessKeyId, secretAccessKey, sessionToken }
    return { value, expiresAt: expiration?.getTime() ?? Date.now() + REREAD_MS }
  })
  const cache = new Map<string, ArrayBuffer>()
  const signedWith = new WeakMap<object, AwsKeys>()
  return {
    async authorize(request) {
      const { method, url, headers, body } = request
      const current = await keys.get()
      signedWith.set(request, current)
      if (cache.size > DERIVED_KEYS_KEPT) cache.clear()
      const signer = new AwsV4Signer({ method, url, headers, body, service, region, cache, ...current })
      return Object.fromEntries((await signer.sign()).headers)
    },
    refused(request, { status, message }) {
      const used = signedWith.get(request)
      const stale = (status === 401 || status === 403) && /security token/i.test(message)
      return used && stale && keys.drop(used) ? "AWS keys" : undefined
    },
    // When AWS refuses a signature it quotes the request, and the session token with it.
    secrets: () => Object.values(keys.current ?? {}).filter((secret) => secret !== undefined),
  }
}
