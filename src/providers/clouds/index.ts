import type { CloudAccount } from "../../config/clouds.js"
import type { Credentials } from "../credentials.js"
import type { CredentialSources } from "./sources.js"

async function load(account: CloudAccount, sources: CredentialSources): Promise<Credentials> {
  return account.vendor === "aws"
    ? (await import("./aws-signer.js")).awsCredentials(account, sources)
    : (await import("./google-token.js")).googleCredentials(account, sources)
}

/** A cloud account's signatures or tokens. Their libraries load with the first request. */
export function cloudCredentials(account: CloudAccount, sources: CredentialSources): Credentials {
  let loading: Promise<Credentials> | undefined
  let loaded: Credentials | undefined
  return {
    async authorize(request) {
      loading ??= load(account, sources)
      loaded ??= await loading
      return loaded.authorize(request)
    },
    refused: (request, error) => loaded?.refused?.(request, error),
    secrets: () => loaded?.secrets() ?? [],
  }
}
