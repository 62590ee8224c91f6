import type { Environment } from "./environment.js"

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

/** The keys of a provider's table that belong to each cloud. */
const FIELDS = {
  aws: ["region", "profile"],
  google: ["project", "location", "credentials_env"],
} as const

type CloudFields = Partial<Record<(typeof FIELDS)[keyof typeof FIELDS][number], string>>
type Fail = (field: string, reason: string) => never

/**
 * The variables that may lead to credentials. Each is optional, so they are read by their descriptors:
 * `inspectConfig` takes a plain read to mean that a variable is required.
 */
function cloudVariables(env: Environment): Environment {
  const wanted = /^(AWS_|GOOGLE_|GCE_METADATA_HOST$|CLOUDSDK_CONFIG$|HOME$|USERPROFILE$|APPDATA$)/
  const set = Object.entries(Object.getOwnPropertyDescriptors(env))
    .filter(([name, { value }]) => wanted.test(name) && typeof value === "string" && value.trim())
    .map(([name, { value }]) => [name, value?.trim()])
  return Object.fromEntries(set)
}

/** These become part of a host's name or a path, so one from a variable is checked too. */
function place(field: string, value: string | undefined, variable: string, fail: Fail): string {
  if (!value) return fail(field, `is required, unless ${variable} is set`)
  const pattern = field === "project" ? /^[\w.:-]+$/ : /^[a-z\d-]+$/
  return pattern.test(value) ? value : fail(field, `"${value}" is not the name of a ${field}`)
}

export function resolveAccount(
  preset: CloudPreset | undefined,
  own: CloudFields,
  env: Environment,
  fail: Fail,
): CloudAccount | undefined {
  for (const [vendor, fields] of Object.entries(FIELDS)) {
    const stray = vendor !== preset?.vendor && fields.find((field) => own[field])
    if (stray) fail(stray, `needs the preset ${vendor === "aws" ? "bedrock or bedrock-mantle" : "vertex"}`)
  }
  if (!preset) return undefined
  const variables = cloudVariables(env)
  if (preset.vendor === "aws") {
    const region = own.region ?? variables.AWS_REGION ?? variables.AWS_DEFAULT_REGION
    return { ...preset, region: place("region", region, "AWS_REGION", fail), profile: own.profile, variables }
  }
  const { credentials_env: named } = own
  if (named) variables[named] = env[named]?.trim() || fail("credentials_env", `${named} is not set`)
  const location = own.location ?? variables.GOOGLE_CLOUD_LOCATION ?? "global"
  return {
    ...preset,
    project: place("project", own.project ?? variables.GOOGLE_CLOUD_PROJECT, "GOOGLE_CLOUD_PROJECT", fail),
    location: place("location", location, "GOOGLE_CLOUD_LOCATION", fail),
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

/** A preset's or a user's address, with the account's place filled in. */
export function addressFor(account: CloudAccount, base: string): string {
  if (account.vendor === "aws") return base.replace("{region}", account.region)
  const { project, location } = account
  const url = new URL(base.replace("{vertex}", vertexHost(location)))
  if (!url.pathname.includes("/projects/"))
    url.pathname = url.pathname.replace(/(\/v1)?\/*$/, `/v1/projects/${project}/locations/${location}`)
  return url.href
}
