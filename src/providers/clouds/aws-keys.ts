import * as z from "zod"
import { ProxyError, toProxyError } from "../../../adapters/internal/errors.js"
import { tryParse } from "../../../adapters/util/json.js"
import type { AwsAccount, AwsKeys } from "../../config/clouds.js"
import type { CredentialSources } from "./sources.js"

const containerReply = z.object({
  AccessKeyId: z.string(),
  SecretAccessKey: z.string(),
  Token: z.string().optional(),
  Expiration: z.coerce.date().optional(),
})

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
  const { profile, region, variables } = account
  if (profile) return sources.awsKeys(profile, region)

  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = variables
  if (accessKeyId && secretAccessKey)
    return { accessKeyId, secretAccessKey, sessionToken: variables.AWS_SESSION_TOKEN }
  if (accessKeyId) throw sources.missing("AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not")

  const { AWS_WEB_IDENTITY_TOKEN_FILE: tokenPath, AWS_ROLE_ARN: roleArn } = variables
  if (tokenPath && roleArn) {
    const webIdentityToken = await sources.file(tokenPath, "AWS_WEB_IDENTITY_TOKEN_FILE")
    const roleSessionName = variables.AWS_ROLE_SESSION_NAME ?? "dragoman"
    return sources.awsKeys({ roleArn, roleSessionName, webIdentityToken }, region)
  }
  if (variables.AWS_PROFILE) return sources.awsKeys(variables.AWS_PROFILE, region)

  try {
    return await sources.awsKeys("default", region)
  } catch (error) {
    const containerUrl = variables.AWS_CONTAINER_CREDENTIALS_FULL_URI
    if (containerUrl) return fromContainer(containerUrl, account, sources)
    const { kind, message, details } = toProxyError(error)
    const advice =
      "Other sources are AWS_BEARER_TOKEN_BEDROCK, AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY, and AWS_CONTAINER_CREDENTIALS_FULL_URI"
    throw new ProxyError(kind, `${message}. ${advice}`, details)
  }
}
