import { SignJWT } from "jose/jwt/sign"
import { importPKCS8 } from "jose/key/import"
import * as z from "zod"
import { messageOf } from "../../../adapters/internal/errors.js"
import { tryParse } from "../../../adapters/util/json.js"
import { check } from "../../../adapters/util/validate.js"
import type { GoogleAccount } from "../../config/clouds.js"
import type { CredentialSources, Grant } from "./sources.js"

// google-auth-library is not used: it needs Node's own modules, and the Worker and the library take all of these credentials.

const TOKEN_URL = "https://oauth2.googleapis.com/token"
const SCOPE = "https://www.googleapis.com/auth/cloud-platform"

const common = { token_uri: z.string().default(TOKEN_URL), quota_project_id: z.string().optional() }
const fileSchema = z.discriminatedUnion(
  "type",
  [
    z.object({
      type: z.literal("service_account"),
      client_email: z.string(),
      private_key: z.string(),
      private_key_id: z.string().optional(),
      ...common,
    }),
    z.object({
      type: z.literal("authorized_user"),
      client_id: z.string(),
      client_secret: z.string(),
      refresh_token: z.string(),
      ...common,
    }),
  ],
  'must be "service_account" or "authorized_user"',
)
type CredentialsFile = z.output<typeof fileSchema>

const replySchema = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.number().default(3600),
})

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

async function tokenForm(file: CredentialsFile): Promise<Record<string, string>> {
  if (file.type === "authorized_user") {
    const { client_id, client_secret, refresh_token } = file
    return { grant_type: "refresh_token", client_id, client_secret, refresh_token }
  }
  const assertion = await new SignJWT({ scope: SCOPE })
    .setProtectedHeader({ alg: "RS256", typ: "JWT", kid: file.private_key_id })
    .setIssuer(file.client_email)
    .setAudience(TOKEN_URL)
    .setIssuedAt()
    .setExpirationTime("1h")
    .sign(await importPKCS8(file.private_key.trim(), "RS256"))
  return { grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer", assertion }
}

/** `quotaProject` is the project whose quota a user's requests count against. */
function readToken(reply: string, sources: CredentialSources, quotaProject?: string): Grant {
  const { data } = replySchema.safeParse(tryParse(reply))
  if (!data) throw sources.missing("the token server sent no token")
  return {
    name: "Google token",
    expiresAt: Date.now() + data.expires_in * 1000,
    secrets: [data.access_token],
    headersFor: async () => ({
      authorization: `Bearer ${data.access_token}`,
      ...(quotaProject && { "x-goog-user-project": quotaProject }),
    }),
    isRefusedBy: ({ status }) => status === 401,
  }
}

async function fromFile(text: string, sources: CredentialSources): Promise<Grant> {
  let file: CredentialsFile
  let form: Record<string, string>
  try {
    file = check(fileSchema, tryParse(text), "JSON")
    form = await tokenForm(file)
  } catch (error) {
    throw sources.missing(`Google's credentials cannot be used (${messageOf(error)})`)
  }
  const request = {
    url: file.token_uri,
    headers: { "content-type": "application/x-www-form-urlencoded" },
    body: new URLSearchParams(form).toString(),
  }
  const reply = await sources.fetch(request, form.assertion ?? form.refresh_token)
  return readToken(reply, sources, file.quota_project_id)
}

/** An OAuth access token. The metadata server is asked only if a variable names it. */
export async function googleGrant(account: GoogleAccount, sources: CredentialSources): Promise<Grant> {
  const text = await readCredentials(account, sources)
  if (text !== undefined) return fromFile(text, sources)
  const host = account.variables.GCE_METADATA_HOST
  if (!host)
    throw sources.missing("set GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login")
  const url = `http://${host}/computeMetadata/v1/instance/service-accounts/default/token`
  return readToken(await sources.fetch({ url, headers: { "metadata-flavor": "Google" } }), sources)
}
