import { type ConfigSource, type Environment, secretIn } from "./environment.js"

/** How a preset's requests are authorised, where that takes more than a key. `service` is the name in a signature. */
export type CloudPreset = { vendor: "aws"; service: string } | { vendor: "google" }

export interface AwsAccount {
  vendor: "aws"
  service: string
  region: string
  profile?: string
  variables: Environment
}

export interface GoogleAccount {
  vendor: "google"
  project: string
  location: string
  /** The variable that holds the credentials, or the path of their file. */
  credentialsVariable: string
  variables: Environment
}

export type CloudAccount = AwsAccount | GoogleAccount

export interface AwsKeys {
  accessKeyId: string
  secretAccessKey: string
  sessionToken?: string
  expiration?: Date
}

/** A request to a server of tokens or keys. With a body it is a POST. */
export interface CredentialRequest {
  url: string
  headers: Record<string, string>
  body?: string
}

/** What AWS's SDK gets keys for: a profile's name, or a role and the token that proves a right to it. */
export type AwsIdentity = string | { roleArn: string; roleSessionName: string; webIdentityToken: string }

/** Resolves to the body of a successful reply. */
export type CredentialFetch = (request: CredentialRequest) => Promise<string>

/** The sources of credentials that need Node. The Worker and the library have none. */
export interface CloudHost {
  readFile(path: string): Promise<string>
  awsKeys(identity: AwsIdentity, region: string, fetch: CredentialFetch): Promise<AwsKeys>
}

/** The keys of a provider's table that belong to each cloud. */
const FIELDS = {
  aws: ["region", "profile"],
  google: ["project", "location", "credentials_env"],
} as const

type CloudFields = Partial<Record<(typeof FIELDS)[keyof typeof FIELDS][number], string>>
type Fail = (field: string, reason: string) => never

/** The variables that may lead to credentials, without those that are blank. */
function cloudVariables(env: Environment): Environment {
  const wanted = /^(AWS_|GOOGLE_|GCE_METADATA_HOST$|CLOUDSDK_CONFIG$|HOME$|APPDATA$)/
  const entries = Object.entries(env).filter(([name]) => wanted.test(name))
  return Object.fromEntries(entries.map(([name, value]) => [name, value?.trim() || undefined]))
}

export function resolveAccount(
  preset: CloudPreset | undefined,
  own: CloudFields,
  source: ConfigSource,
  fail: Fail,
): CloudAccount | undefined {
  for (const [vendor, fields] of Object.entries(FIELDS)) {
    const stray = vendor !== preset?.vendor && fields.find((field) => own[field])
    if (stray) fail(stray, `needs the preset ${vendor === "aws" ? "bedrock or bedrock-mantle" : "vertex"}`)
  }
  if (!preset) return undefined
  const variables = cloudVariables(source.env)

  /** A region, location or project becomes part of a URL, so it is checked even if it comes from a variable. */
  function nameIn(field: keyof CloudFields, variable: string, fallback?: string): string {
    const value = own[field] ?? variables[variable] ?? fallback
    if (!value) return fail(field, `is required, unless ${variable} is set`)
    const pattern = field === "project" ? /^[\w.:-]+$/ : /^[a-z\d-]+$/
    return pattern.test(value) ? value : fail(field, `"${value}" is not the name of a ${field}`)
  }

  if (preset.vendor === "aws") {
    const region = nameIn("region", "AWS_REGION", variables.AWS_DEFAULT_REGION)
    return { ...preset, region, profile: own.profile, variables }
  }
  const { credentials_env: named } = own
  if (named) variables[named] = secretIn(source, named) ?? fail("credentials_env", `${named} is not set`)
  return {
    ...preset,
    project: nameIn("project", "GOOGLE_CLOUD_PROJECT"),
    location: nameIn("location", "GOOGLE_CLOUD_LOCATION", "global"),
    credentialsVariable: named ?? "GOOGLE_APPLICATION_CREDENTIALS",
    variables,
  }
}

/** AWS's key for Bedrock alone. A provider that names a profile does not use it. */
export function bearerToken(account: CloudAccount | undefined): string | undefined {
  return account?.vendor === "aws" && !account.profile
    ? account.variables.AWS_BEARER_TOKEN_BEDROCK
    : undefined
}

function vertexHost(location: string): string {
  if (location === "global") return "aiplatform.googleapis.com"
  const multiRegion = !location.includes("-")
  return multiRegion ? `aiplatform.${location}.rep.googleapis.com` : `${location}-aiplatform.googleapis.com`
}

/** A preset's or a user's address, with the account's region, or its project and location, filled in. */
export function addressFor(account: CloudAccount, base: string): string {
  if (account.vendor === "aws") return base.replace("{region}", account.region)
  const { project, location } = account
  const url = new URL(base.replace("{vertex}", vertexHost(location)))
  if (!url.pathname.includes("/projects/"))
    url.pathname = url.pathname.replace(/(\/v1)?\/*$/, `/v1/projects/${project}/locations/${location}`)
  return url.href
}
