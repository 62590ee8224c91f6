import * as z from "zod"
import { messageOf, ProxyError, toProxyError } from "../../../adapters/internal/errors.js"
import { tryParse } from "../../../adapters/util/json.js"
import type { AwsAccount, AwsKeys } from "../../config/clouds.js"
import type { CredentialSources } from "./sources.js"

const containerReply = z.object({
  AccessKeyId: z.string(),
  SecretAccessKey: z.string(),
  Token: z.string().optional(),
  Expiration: z.coerce.date().optional(),
})

/** Passes on the errors of our own requests, and turns the SDK's into "no credentials". */
function explain(error: unknown, source: string, sources: CredentialSources): never {
  throw error instanceof ProxyError ? error : sources.missing(`${source} has no keys (${messageOf(error)})`)
}

function fromProfile(name: string, { region }: AwsAccount, sources: CredentialSources): Promise<AwsKeys> {
  return sources
    .awsSdk()
    .then((sdk) => sdk.profileKeys(name, { region, fetch: (request) => sources.fetch(request) }))
    .catch((error) => explain(error, `the profile "${name}"`, sources))
}

/** Exchanges a Kubernetes service account's token for a role's keys. */
async function fromWebIdentity(
  tokenPath: string,
  roleArn: string,
  { region, variables }: AwsAccount,
  sources: CredentialSources,
): Promise<AwsKeys> {
  const webIdentityToken = await sources.file(tokenPath, "AWS_WEB_IDENTITY_TOKEN_FILE")
  const roleSessionName = variables.AWS_ROLE_SESSION_NAME ?? "dragoman"
  const sdk = await sources.awsSdk()
  return sdk
    .roleKeys(
      { roleArn, roleSessionName, webIdentityToken },
      { region, fetch: (request) => sources.fetch(request, webIdentityToken) },
    )
    .catch((error) => explain(error, "the reply of AWS's token service", sources))
}

/** The SDK's provider for this needs Node, ignores the proxy variables, and prefers a built-in address. */
async function fromContainer(
  url: string,
  { variables }: AwsAccount,
  sources: CredentialSources,
): Promise<AwsKeys> {
  const tokenPath = variables.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE
  const token = tokenPath
    ? await sources.file(tokenPath, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
    : variables.AWS_CONTAINER_AUTHORIZATION_TOKEN
  const reply = await sources.fetch({ url, headers: token ? { authorization: token } : {} }, token)
  const { data } = containerReply.safeParse(tryParse(reply))
  if (!data) throw sources.missing("the address in AWS_CONTAINER_CREDENTIALS_FULL_URI sent no keys")
  const { AccessKeyId, SecretAccessKey, Token, Expiration } = data
  return {
    accessKeyId: AccessKeyId,
    secretAccessKey: SecretAccessKey,
    sessionToken: Token,
    expiration: Expiration,
  }
}

/** Stands in for the SDK's default chain, which ends at the instance's metadata address. */
export async function findAwsKeys(account: AwsAccount, sources: CredentialSources): Promise<AwsKeys> {
  const { profile, variables } = account
  if (profile) return fromProfile(profile, account, sources)

  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = variables
  if (accessKeyId && secretAccessKey)
    return { accessKeyId, secretAccessKey, sessionToken: variables.AWS_SESSION_TOKEN }
  if (accessKeyId) throw sources.missing("AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not")

  const { AWS_WEB_IDENTITY_TOKEN_FILE: tokenPath, AWS_ROLE_ARN: roleArn } = variables
  if (tokenPath && roleArn) return fromWebIdentity(tokenPath, roleArn, account, sources)
  if (variables.AWS_PROFILE) return fromProfile(variables.AWS_PROFILE, account, sources)

  try {
    return await fromProfile("default", account, sources)
  } catch (error) {
    const containerUrl = variables.AWS_CONTAINER_CREDENTIALS_FULL_URI
    if (containerUrl) return fromContainer(containerUrl, account, sources)
    const { kind, message, details } = toProxyError(error)
    const advice =
      "Other sources are AWS_BEARER_TOKEN_BEDROCK, AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY, and AWS_CONTAINER_CREDENTIALS_FULL_URI"
    throw new ProxyError(kind, `${message}. ${advice}`, details)
  }
}
