import * as z from "zod"

// The kinds of credentials file that Google's own libraries read.

export const TOKEN_URL = "https://oauth2.googleapis.com/token"

/** The project whose quota a user's requests count against. */
const quota = { quota_project_id: z.string().optional() }
const oauth = { token_uri: z.string().default(TOKEN_URL), ...quota }

const serviceAccount = z.object({
  type: z.literal("service_account"),
  client_email: z.string(),
  private_key: z.string(),
  private_key_id: z.string().optional(),
  ...oauth,
})

const authorizedUser = z.object({
  type: z.literal("authorized_user"),
  client_id: z.string(),
  client_secret: z.string(),
  refresh_token: z.string(),
  ...oauth,
})

/** Workload identity federation: another issuer's token, in a file, is exchanged for Google's. */
const externalAccount = z.object({
  type: z.literal("external_account"),
  audience: z.string(),
  subject_token_type: z.string(),
  token_url: z.string().default("https://sts.googleapis.com/v1/token"),
  credential_source: z.object({
    file: z.string("must name a file: a URL, a program and AWS are not supported as sources"),
    /** Set if the file holds JSON. */
    format: z.object({ subject_token_field_name: z.string().optional() }).optional(),
  }),
  service_account_impersonation_url: z.string().optional(),
  ...quota,
})

const DIRECT = [serviceAccount, authorizedUser, externalAccount] as const
const DIRECT_NAMES = '"service_account", "authorized_user" or "external_account"'

const impersonatedAccount = z.object({
  type: z.literal("impersonated_service_account"),
  service_account_impersonation_url: z.string(),
  delegates: z.array(z.string()).nullish(),
  source_credentials: z.discriminatedUnion("type", DIRECT, `must be ${DIRECT_NAMES}`),
  ...quota,
})

export const credentialsSchema = z.discriminatedUnion(
  "type",
  [...DIRECT, impersonatedAccount],
  `must be "impersonated_service_account", ${DIRECT_NAMES}`,
)

export type GoogleCredentials = z.output<typeof credentialsSchema>
export type ExternalAccount = z.output<typeof externalAccount>
export type ServiceAccount = z.output<typeof serviceAccount>
