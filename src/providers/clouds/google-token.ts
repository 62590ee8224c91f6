import { SignJWT } from "jose/jwt/sign"
import { importPKCS8 } from "jose/key/import"
import * as z from "zod"
import { messageOf } from "../../../adapters/internal/errors.js"
import { stringsUnder, tryParse } from "../../../adapters/util/json.js"
import { check } from "../../../adapters/util/validate.js"
import type { GoogleAccount } from "../../config/clouds.js"
import {
  credentialsSchema,
  type ExternalAccount,
  type GoogleCredentials,
  type ServiceAccount,
  TOKEN_URL,
} from "./google-credentials.js"
import type { CredentialSources, Grant } from "./sources.js"

// google-auth-library is not used: it needs Node's own modules, and the Worker and the library take these credentials too.

const SCOPE = "https://www.googleapis.com/auth/cloud-platform"

interface Token {
  value: string
  /** In Unix milliseconds. */
  expiresAt: number
}

const tokenText = z.string().regex(/^[!-~]+$/)
const oauthReply = z
  .object({ access_token: tokenText, expires_in: z.number().default(3600) })
  .transform(
    (reply): Token => ({ value: reply.access_token, expiresAt: Date.now() + reply.expires_in * 1000 }),
  )
const impersonationReply = z
  .object({ accessToken: tokenText, expireTime: z.coerce.date() })
  .transform((reply): Token => ({ value: reply.accessToken, expiresAt: reply.expireTime.getTime() }))

function readToken(schema: z.ZodType<Token>, reply: string, sources: CredentialSources): Token {
  const { data } = schema.safeParse(tryParse(reply))
  if (!data) throw sources.missing("the token server sent no token")
  return data
}

/** Runs a step that fails only if the credentials are malformed. */
async function usable<Result>(
  step: () => Result | Promise<Result>,
  sources: CredentialSources,
): Promise<Result> {
  try {
    return await step()
  } catch (error) {
    throw sources.missing(`Google's credentials cannot be used (${messageOf(error)})`)
  }
}

/** The variable may hold the JSON itself, since the Worker has no files. Without it, gcloud's own login is used. */
async function readCredentials(
  { credentialsVariable, variables }: GoogleAccount,
  sources: CredentialSources,
): Promise<string | undefined> {
  const value = variables[credentialsVariable]
  if (value) return value.startsWith("{") ? value : sources.file(value, credentialsVariable)
  const { CLOUDSDK_CONFIG, APPDATA, HOME } = variables
  const folder = CLOUDSDK_CONFIG ?? (APPDATA ? `${APPDATA}/gcloud` : HOME && `${HOME}/.config/gcloud`)
  return folder && sources.optionalFile(`${folder}/application_default_credentials.json`)
}

/** `secret` is the member of the form that must not appear in an error. */
async function postForm(
  url: string,
  form: Record<string, string>,
  secret: string,
  sources: CredentialSources,
): Promise<Token> {
  const headers = { "content-type": "application/x-www-form-urlencoded" }
  const reply = await sources.fetch({ url, headers, body: new URLSearchParams(form).toString() }, secret)
  return readToken(oauthReply, reply, sources)
}

async function signAssertion({ client_email, private_key, private_key_id }: ServiceAccount): Promise<string> {
  return new SignJWT({ scope: SCOPE })
    .setProtectedHeader({ alg: "RS256", typ: "JWT", kid: private_key_id })
    .setIssuer(client_email)
    .setAudience(TOKEN_URL)
    .setIssuedAt()
    .setExpirationTime("1h")
    .sign(await importPKCS8(private_key.trim(), "RS256"))
}

async function exchangeExternalToken(account: ExternalAccount, sources: CredentialSources): Promise<Token> {
  const { audience, subject_token_type, token_url, credential_source } = account
  const text = await sources.file(credential_source.file, "credential_source")
  const field = credential_source.format?.subject_token_field_name
  const [subject_token] = field ? stringsUnder(tryParse(text), field) : [text]
  if (!subject_token) throw sources.missing("the file that credential_source names holds no token")
  const form = {
    grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
    requested_token_type: "urn:ietf:params:oauth:token-type:access_token",
    scope: SCOPE,
    audience,
    subject_token_type,
    subject_token,
  }
  return postForm(token_url, form, subject_token, sources)
}

/** Trades one account's token for that of the service account which `url` names. */
async function impersonate(
  source: Token,
  url: string,
  delegates: string[] | undefined,
  sources: CredentialSources,
): Promise<Token> {
  const headers = { authorization: `Bearer ${source.value}`, "content-type": "application/json" }
  const body = JSON.stringify({ scope: [SCOPE], delegates })
  return readToken(impersonationReply, await sources.fetch({ url, headers, body }, source.value), sources)
}

async function fetchToken(file: GoogleCredentials, sources: CredentialSources): Promise<Token> {
  switch (file.type) {
    case "authorized_user": {
      const { client_id, client_secret, refresh_token } = file
      const form = { grant_type: "refresh_token", client_id, client_secret, refresh_token }
      return postForm(file.token_uri, form, refresh_token, sources)
    }
    case "service_account": {
      const assertion = await usable(() => signAssertion(file), sources)
      const form = { grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer", assertion }
      return postForm(file.token_uri, form, assertion, sources)
    }
    case "external_account": {
      const token = await exchangeExternalToken(file, sources)
      const url = file.service_account_impersonation_url
      return url ? impersonate(token, url, undefined, sources) : token
    }
    case "impersonated_service_account": {
      const token = await fetchToken(file.source_credentials, sources)
      return impersonate(token, file.service_account_impersonation_url, file.delegates ?? undefined, sources)
    }
  }
}

function grantOf({ value, expiresAt }: Token, quotaProject?: string): Grant {
  return {
    name: "Google token",
    expiresAt,
    secrets: [value],
    headersFor: async () => ({
      authorization: `Bearer ${value}`,
      ...(quotaProject && { "x-goog-user-project": quotaProject }),
    }),
    isRefusedBy: ({ status }) => status === 401,
  }
}

/** An OAuth access token. The metadata server is asked only if a variable names it. */
export async function googleGrant(account: GoogleAccount, sources: CredentialSources): Promise<Grant> {
  const text = await readCredentials(account, sources)
  if (text !== undefined) {
    const file = await usable(() => check(credentialsSchema, tryParse(text), "JSON"), sources)
    return grantOf(await fetchToken(file, sources), file.quota_project_id)
  }
  const host = account.variables.GCE_METADATA_HOST
  if (!host)
    throw sources.missing("set GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login")
  const url = `http://${host}/computeMetadata/v1/instance/service-accounts/default/token`
  const reply = await sources.fetch({ url, headers: { "metadata-flavor": "Google" } })
  return grantOf(readToken(oauthReply, reply, sources))
}
