import { isObject, tryParse } from "../../../adapters/util/json.js"
import type { AwsAccount } from "../../config/clouds.js"
import type { Expiring } from "./renewed.js"
import type { CredentialSources } from "./sources.js"

export interface AwsKeys {
  accessKeyId: string
  secretAccessKey: string
  sessionToken?: string
}

/** Returns `undefined` if nothing points to this source. */
type Source = (account: AwsAccount, sources: CredentialSources) => Promise<Expiring<AwsKeys> | undefined>

/** For keys that name no expiry. Other programs rewrite the shared file. */
const REREAD_MS = 2 * 60_000

function keysOf(
  id: unknown,
  secret: unknown,
  token: unknown,
  expiration?: unknown,
): Expiring<AwsKeys> | undefined {
  if (!id || !secret) return undefined
  return {
    value: {
      accessKeyId: String(id),
      secretAccessKey: String(secret),
      sessionToken: token ? String(token) : undefined,
    },
    expiresAt: Date.parse(String(expiration)) || Date.now() + REREAD_MS,
  }
}

const fromVariables: Source = async ({ variables }, sources) => {
  const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret, AWS_SESSION_TOKEN: token } = variables
  if (id && !secret) throw sources.missing("AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not")
  return keysOf(id, secret, token)
}

/** The settings under one heading of AWS's shared file. */
function section(text: string, name: string): Map<string, string> {
  const settings = new Map<string, string>()
  let heading: string | undefined
  for (const line of text.split(/[\r\n]+/)) {
    heading = /^\s*\[\s*(.*?)\s*\]/.exec(line)?.[1] ?? heading
    const [, key, value] = /^\s*(\w+)\s*=\s*["']?([^\s"']+)/.exec(line) ?? []
    if (heading === name && key && value) settings.set(key.toLowerCase(), value)
  }
  return settings
}

const fromSharedFile: Source = async ({ profile, variables }, sources) => {
  const named = profile ?? variables.AWS_PROFILE
  const home = variables.HOME ?? variables.USERPROFILE
  const path = variables.AWS_SHARED_CREDENTIALS_FILE ?? (home && `${home}/.aws/credentials`)
  const settings = section((path && (await sources.optionalFile(path))) ?? "", named ?? "default")
  const keys = keysOf(
    settings.get("aws_access_key_id"),
    settings.get("aws_secret_access_key"),
    settings.get("aws_session_token"),
  )
  if (keys || !named) return keys
  throw sources.missing(
    `the profile "${named}" has no keys in AWS's credentials file. For a profile with single sign-on or a role, use: aws configure export-credentials --format env`,
  )
}

/** A Kubernetes service account's token, which AWS's token service exchanges for a role's keys. */
const fromWebIdentity: Source = async ({ region, variables }, sources) => {
  const {
    AWS_WEB_IDENTITY_TOKEN_FILE: path,
    AWS_ROLE_ARN: role,
    AWS_ROLE_SESSION_NAME = "dragoman",
  } = variables
  if (!path || !role) return undefined
  const token = await sources.file(path, "AWS_WEB_IDENTITY_TOKEN_FILE")
  const xml = await sources.fetch({
    url: variables.AWS_ENDPOINT_URL_STS ?? `https://sts.${region}.amazonaws.com/`,
    form: {
      Action: "AssumeRoleWithWebIdentity",
      Version: "2011-06-15",
      RoleArn: role,
      RoleSessionName: AWS_ROLE_SESSION_NAME,
      WebIdentityToken: token,
    },
    secret: token,
  })
  const element = (name: string): string | undefined => new RegExp(`<${name}>\\s*([^<\\s]+)`).exec(xml)?.[1]
  const keys = keysOf(
    element("AccessKeyId"),
    element("SecretAccessKey"),
    element("SessionToken"),
    element("Expiration"),
  )
  if (keys) return keys
  throw sources.missing("AWS's token service sent no keys")
}

const fromContainer: Source = async ({ variables }, sources) => {
  const { AWS_CONTAINER_CREDENTIALS_FULL_URI: url, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: path } = variables
  if (!url) return undefined
  const token = path
    ? await sources.file(path, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
    : variables.AWS_CONTAINER_AUTHORIZATION_TOKEN
  const body = tryParse(
    await sources.fetch({ url, headers: token ? { authorization: token } : {}, secret: token }),
  )
  const keys = isObject(body) && keysOf(body.AccessKeyId, body.SecretAccessKey, body.Token, body.Expiration)
  if (keys) return keys
  throw sources.missing("the address in AWS_CONTAINER_CREDENTIALS_FULL_URI sent no keys")
}

/** In the order of AWS's SDKs, which go on to the instance's metadata address. We ask only addresses that are named. */
const SOURCES = [fromVariables, fromWebIdentity, fromSharedFile, fromContainer]

export async function findAwsKeys(
  account: AwsAccount,
  sources: CredentialSources,
): Promise<Expiring<AwsKeys>> {
  for (const source of account.profile ? [fromSharedFile] : SOURCES) {
    const keys = await source(account, sources)
    if (keys) return keys
  }
  throw sources.missing(
    "set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or AWS_CONTAINER_CREDENTIALS_FULL_URI",
  )
}
