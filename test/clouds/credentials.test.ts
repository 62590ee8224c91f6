import { createHash } from "node:crypto"
import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { text } from "node:stream/consumers"
import { afterEach, describe, expect, test, vi } from "vitest"
import { parseConfig } from "../../src/config/config.js"
import { Router } from "../../src/gateway/routing/router.js"
import { createHttpApp } from "../../src/http/app.js"
import { nodeCloudHost } from "../../src/server/home.js"
import { nodeTransport } from "../../src/server/node-transport.js"
import { MemoryStore } from "../../src/storage/memory-store.js"
import { retentionOf } from "../../src/storage/retention.js"
import { scratchFolder } from "../support/processes.js"
import { listen } from "../support/provider.js"
import { run } from "../support/server.js"
import { API_KEY, CLAUDE, KEYS, mockBedrock, SESSION } from "./mock-bedrock.js"
import { mockVertex } from "./mock-vertex.js"

const [bedrock, vertex] = await Promise.all([mockBedrock(), mockVertex()])
const AWS = `[providers.aws]\npreset = "bedrock"\nregion = "us-east-1"\nbase_url = "${bedrock.url}"\nretries = 0\n`
afterEach(() => vi.useRealTimers().unstubAllEnvs())

function saved(path, content, folder = scratchFolder()) {
  mkdirSync(dirname(join(folder, path)), { recursive: true })
  writeFileSync(join(folder, path), content)
  return { folder, file: join(folder, path) }
}

/** The app as `serve` builds it. `asked` lists where it sent requests, and any that is not loopback fails unsent. */
function gateway(toml, env) {
  // AWS's SDK reads this process's variables, so it must find only the test's.
  for (const name of Object.keys(process.env))
    if (/^AWS_(?!EC2_METADATA_DISABLED|SDK_JS)|_proxy$/i.test(name)) vi.stubEnv(name, undefined)
  for (const [name, value] of Object.entries({ HOME: scratchFolder(), ...env })) vi.stubEnv(name, value)
  const config = { ...parseConfig(toml, "test", env), cloudHost: nodeCloudHost }
  const asked = []
  const transport = (request) => {
    asked.push(request.url)
    expect(new URL(request.url).hostname).toBe("127.0.0.1")
    return nodeTransport(request)
  }
  const router = new Router(config, transport, new Map())
  const app = createHttpApp({ config, router, store: new MemoryStore(retentionOf(config.server)) })
  const model = config.providers.has("aws") ? `aws/${CLAUDE}` : "gcp/gemini-2.5-pro"
  async function ask() {
    const body = JSON.stringify({ model, messages: [{ role: "user", content: "Hi" }] })
    const reply = await app.request("/v1/chat/completions", { method: "POST", body })
    return (await reply.json()).error?.message ?? "answered"
  }
  return { ask, asked }
}

describe("AWS", async () => {
  let issued = 0
  let session = SESSION
  const issuer = await listen(async (request, response) => {
    const form = new URLSearchParams(await text(request))
    const { accessKeyId: AccessKeyId, secretAccessKey: SecretAccessKey, sessionToken } = session
    const keys = { AccessKeyId, SecretAccessKey, Expiration: new Date(Date.now() + 3_600_000).toISOString() }
    issued++
    if (request.headers.authorization === "pod-token")
      return response.end(JSON.stringify({ ...keys, Token: sessionToken }))
    if (request.headers["x-amz-sso_bearer_token"] === "sso-token" && request.url.includes("role_name=Dev")) {
      const roleCredentials = { ...session, expiration: Date.now() + 3_600_000 }
      return response.end(JSON.stringify({ roleCredentials }))
    }
    const action = form.get("Action")
    const isProven =
      action === "AssumeRole"
        ? request.headers.authorization.includes(`Credential=${KEYS.accessKeyId}/`)
        : action === "AssumeRoleWithWebIdentity" && form.get("WebIdentityToken")?.trim() === "pod-token"
    if (!isProven || form.get("RoleArn") !== "arn:role" || !form.get("RoleSessionName"))
      return response
        .writeHead(403)
        .end("<ErrorResponse><Error><Message>Not authorized</Message></Error></ErrorResponse>")
    const elements = Object.entries({ ...keys, SessionToken: sessionToken }).map(
      ([name, value]) => `<${name}>${value}</${name}>`,
    )
    const result = `<${action}Result><Credentials>${elements.join("\n")}</Credentials></${action}Result>`
    response.end(`<${action}Response>${result}</${action}Response>`)
  })
  // The SDK's variables move its metadata address to this server, which must never be asked.
  const metadataRequests = []
  const metadata = await listen((request, response) => {
    metadataRequests.push(request.url)
    response.writeHead(404).end()
  })
  afterEach(() => expect(metadataRequests.splice(0)).toEqual([]))
  const token = saved("token", "pod-token\n").file
  const { folder: HOME, file } = saved(
    ".aws/credentials",
    `\uFEFF[default]\r\naws_access_key_id = ${KEYS.accessKeyId}\r\naws_secret_access_key=${KEYS.secretAccessKey}\r\n\r\n# [old]\r\n[work]\r\naws_access_key_id = ${SESSION.accessKeyId}\r\naws_secret_access_key = ${SESSION.secretAccessKey}\r\naws_session_token = ${SESSION.sessionToken}\r\n[empty]\r\n`,
  )
  const program = saved(
    "keys.json",
    JSON.stringify({
      Version: 1,
      AccessKeyId: SESSION.accessKeyId,
      SecretAccessKey: SESSION.secretAccessKey,
      SessionToken: SESSION.sessionToken,
    }),
  ).file
  const profiles = {
    role: "role_arn = arn:role\nsource_profile = default",
    pod: `role_arn = arn:role\nweb_identity_token_file = ${token}`,
    program: `credential_process = cat ${program}`,
    sso: "sso_session = corp\nsso_account_id = 1\nsso_role_name = Dev",
    failing: "credential_process = false --password hunter2",
    instance: "role_arn = arn:role\ncredential_source = Ec2InstanceMetadata",
    task: "role_arn = arn:role\ncredential_source = EcsContainer",
    indirect: "role_arn = arn:role\nsource_profile = instance",
    circular: "role_arn = arn:role\nsource_profile = circular",
  }
  const sections = Object.entries(profiles).map(([name, settings]) => `[profile ${name}]\n${settings}\n`)
  const ssoSession = "[sso-session corp]\nsso_start_url = https://sso.invalid\nsso_region = eu-west-1\n"
  saved(".aws/config", sections.join("") + ssoSession, HOME)
  const ssoToken = { accessToken: "sso-token", expiresAt: new Date(Date.now() + 3_600_000) }
  saved(
    `.aws/sso/cache/${createHash("sha1").update("corp").digest("hex")}.json`,
    JSON.stringify(ssoToken),
    HOME,
  )
  /** With "auto", each of the SDK's clients would ask the metadata server for its region. */
  const profile = (AWS_PROFILE) => ({
    HOME,
    AWS_PROFILE,
    AWS_ENDPOINT_URL: issuer,
    AWS_DEFAULTS_MODE: "auto",
    AWS_EC2_METADATA_SERVICE_ENDPOINT: metadata,
    AWS_CONTAINER_CREDENTIALS_FULL_URI: metadata,
  })
  const variables = ({ accessKeyId, secretAccessKey, sessionToken }) => ({
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  })
  const container = {
    AWS_CONTAINER_CREDENTIALS_FULL_URI: issuer,
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: token,
  }
  const role = { AWS_ENDPOINT_URL_STS: issuer, AWS_ROLE_ARN: "arn:role", AWS_WEB_IDENTITY_TOKEN_FILE: token }

  test.each([
    ["an API key", "", { AWS_BEARER_TOKEN_BEDROCK: API_KEY, ...variables(KEYS) }, API_KEY],
    ["variables", "", { ...variables(SESSION), AWS_BEARER_TOKEN_BEDROCK: "", HOME }, "ASIA"],
    ["the shared file", "", { HOME }, "AKID"],
    ["AWS_PROFILE", "", { AWS_SHARED_CREDENTIALS_FILE: file, AWS_PROFILE: "work" }, "ASIA"],
    [
      "its own profile",
      'profile = "work"',
      { HOME, AWS_BEARER_TOKEN_BEDROCK: API_KEY, ...variables(KEYS) },
      "ASIA",
    ],
    ["a container's address", "", container, "ASIA"],
    ["a web identity", "", role, "ASIA"],
    ["a profile's role", "", profile("role"), "ASIA"],
    ["a profile's web identity", "", profile("pod"), "ASIA"],
    ["a profile's program", "", profile("program"), "ASIA"],
    ["single sign-on", "", profile("sso"), "ASIA"],
  ])("credentials come from %s", async (_, setting, env, used) => {
    const { ask, asked } = gateway(AWS + setting, env)
    issued = 0
    expect(await ask()).toBe("answered")
    // All of them went through our transport, where the proxy variables apply.
    expect(asked.filter((url) => url.startsWith(issuer))).toHaveLength(issued)
    expect(bedrock.last.headers.authorization).toContain(used)
  })

  test.each([
    [{ HOME: scratchFolder() }, "Other sources are AWS_BEARER_TOKEN_BEDROCK"],
    [{ AWS_ACCESS_KEY_ID: "A" }, "AWS_SECRET_ACCESS_KEY is not"],
    [profile("empty"), 'the profile "empty" has no keys'],
    [profile("failing"), "has no keys (its credential_process gave no keys)"],
    [profile("circular"), "cycle"],
    ...["instance", "task", "indirect"].map((name) => [
      profile(name),
      "credential_source is a metadata server",
    ]),
    [
      { ...role, AWS_WEB_IDENTITY_TOKEN_FILE: `${token}.gone` },
      "the file that AWS_WEB_IDENTITY_TOKEN_FILE names does not exist",
    ],
  ])("without credentials no address is asked, and the error says why: %#", async (env, words) => {
    const { ask, asked } = gateway(AWS, env)
    expect([await ask(), asked]).toEqual([expect.stringContaining(words), []])
  })

  test("refusals are passed on without the secrets that they quote", async () => {
    expect(await gateway(AWS, { ...role, AWS_ROLE_ARN: "other" }).ask()).toContain("HTTP 403: Not authorized")
    const message = await gateway(AWS, variables({ ...SESSION, secretAccessKey: "wrong" })).ask()
    expect(message).toMatch(/signature we calculated does not match.*token:\[key\]/)
  })

  test("a profile is read again when its keys are renewed", async () => {
    vi.useFakeTimers({ toFake: ["Date"] })
    const section = ({ accessKeyId, secretAccessKey, sessionToken = "" }) =>
      `[default]\naws_access_key_id=${accessKeyId}\naws_secret_access_key=${secretAccessKey}\naws_session_token=${sessionToken}`
    const { file } = saved("credentials", section(KEYS))
    const { ask } = gateway(AWS, { AWS_SHARED_CREDENTIALS_FILE: file })
    await ask()
    writeFileSync(file, section(SESSION))
    vi.advanceTimersByTime(2 * 60_000)
    expect([await ask(), bedrock.last.headers.authorization]).toEqual([
      "answered",
      expect.stringContaining("ASIA"),
    ])
  })

  test("the command line loads the SDK, and prints none of its warnings", async () => {
    const { folder: home } = saved("dragoman.toml", AWS)
    const { output } = await run(["doctor"], { home, env: profile("role") })
    expect(output).toMatch(/provider aws.*has credentials/)
    expect(output).not.toContain("NodeVersionSupportWarning")
  })

  test("temporary keys are fetched once, and again when Bedrock refuses them", async () => {
    const { ask } = gateway(AWS, container)
    issued = 0
    expect([...(await Promise.all([ask(), ask(), ask()])), await ask(), issued]).toEqual([
      ...Array(4).fill("answered"),
      1,
    ])
    session = { ...SESSION, sessionToken: "the-next-token" }
    bedrock.accounts = [KEYS, session]
    expect([await ask(), issued]).toEqual(["answered", 2])
  })
})

describe("Google", () => {
  const account = JSON.stringify(vertex.serviceAccount, null, 2)
  const { file } = saved("key.json", `\uFEFF${account.replaceAll("\n", "\r\n")}`)
  const { folder: HOME } = saved(
    ".config/gcloud/application_default_credentials.json",
    JSON.stringify(vertex.user),
  )
  const env = { GOOGLE_APPLICATION_CREDENTIALS: file }
  const federated = {
    type: "external_account",
    audience: "pool",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: vertex.user.token_uri,
    credential_source: { file: saved("token", "pod-token\n").file },
  }
  const inJson = {
    file: saved("token", '{"id": "pod-token"}').file,
    format: { subject_token_field_name: "id" },
  }
  const impersonating = { service_account_impersonation_url: vertex.impersonationUrl }
  const impersonated = (source_credentials) => ({
    type: "impersonated_service_account",
    delegates: [],
    source_credentials,
    ...impersonating,
  })

  test.each([
    ["a user who impersonates an account", impersonated(vertex.user), "impersonated"],
    ["an account that impersonates another", impersonated(vertex.serviceAccount), "impersonated"],
    ["a workload's identity", federated, "token"],
    [
      "a workload that impersonates an account",
      { ...federated, credential_source: inJson, ...impersonating },
      "impersonated",
    ],
  ])("Vertex gets the token of %s", async (_, credentials, kind) => {
    const { ask } = gateway(vertex.toml, { GOOGLE_APPLICATION_CREDENTIALS: JSON.stringify(credentials) })
    expect([await ask(), await ask()]).toEqual(["answered", "answered"])
    expect(vertex.last.headers.authorization).toBe(`Bearer ya29.${kind}-${vertex.issued}`)
  })

  test.each([
    ["a service account's file", "", env, undefined],
    ["a variable of its own", 'credentials_env = "MINE"', { MINE: account, HOME }, undefined],
    ["gcloud's login", "", { HOME }, "billed"],
    ["a server that a variable names", "", { GCE_METADATA_HOST: new URL(vertex.url).host }, undefined],
  ])("a token comes from %s", async (_, setting, variables, quotaProject) => {
    expect(await gateway(vertex.toml + setting, variables).ask()).toBe("answered")
    expect(vertex.last.headers["x-goog-user-project"]).toBe(quotaProject)
  })

  test.each([
    [undefined, "set GOOGLE_APPLICATION_CREDENTIALS"],
    [`${file}.gone`, "does not exist"],
    ["{ not JSON", "cannot be used"],
    ['{"type": "gdch_service_account"}', '"service_account", "authorized_user" or "external_account"'],
    [JSON.stringify({ ...federated, credential_source: { executable: {} } }), "must name a file"],
    [JSON.stringify({ ...vertex.serviceAccount, private_key: "junk" }), "PKCS#8"],
  ])("without credentials no address is asked, and the error says why: %#", async (value, words) => {
    const { ask, asked } = gateway(vertex.toml, {
      GOOGLE_APPLICATION_CREDENTIALS: value,
      HOME: scratchFolder(),
    })
    expect([await ask(), asked]).toEqual([expect.stringContaining(words), []])
  })

  test("a refused account is named as the cause", async () => {
    const other = JSON.stringify({ ...vertex.serviceAccount, client_email: "other@example.com" })
    expect(await gateway(vertex.toml, { GOOGLE_APPLICATION_CREDENTIALS: other }).ask()).toContain(
      "Invalid JWT Signature",
    )
  })

  test("a token is shared, renewed before it expires, kept while its server is down, and replaced if it is revoked", async () => {
    vi.useFakeTimers({ toFake: ["Date"] })
    const { ask } = gateway(vertex.toml, env)
    const before = vertex.issued
    const after = async (minutes) => {
      vi.advanceTimersByTime(minutes * 60_000)
      return [...new Set(await Promise.all([ask(), ask(), ask()])), vertex.issued - before]
    }
    expect(await after(0)).toEqual(["answered", 1])
    expect(await after(54)).toEqual(["answered", 1])
    vertex.tokenStatus = 503
    expect(await after(2)).toEqual(["answered", 1])
    vertex.tokenStatus = 200
    expect(await after(1)).toEqual(["answered", 2])
    vertex.valid.clear()
    expect(await after(1)).toEqual(["answered", 3])
    vertex.tokenStatus = 503
    expect(await after(60)).toEqual([expect.stringContaining("HTTP 503"), 3])
    vertex.tokenStatus = 200
  })

  test("doctor reads the file, gets a token, and names the provider that has no credentials", async () => {
    const { folder: home } = saved("dragoman.toml", vertex.toml + AWS)
    const { output, code } = await run(["doctor"], { home, env })
    expect([code, output]).toEqual([
      1,
      expect.stringMatching(/provider gcp.*has credentials.*provider aws.*has no credentials/s),
    ])
    expect(output).not.toContain("is not set")
  })
})

test.each([
  [
    'preset = "bedrock"',
    { AWS_DEFAULT_REGION: "eu-west-1" },
    "https://bedrock-runtime.eu-west-1.amazonaws.com/",
  ],
  [
    'preset = "bedrock-mantle"\nregion = "us-east-1"',
    {},
    "https://bedrock-mantle.us-east-1.api.aws/anthropic",
  ],
  [
    'preset = "vertex"',
    { GOOGLE_CLOUD_PROJECT: "p" },
    "https://aiplatform.googleapis.com/v1/projects/p/locations/global",
  ],
  [
    'preset = "vertex"\nproject = "p"\nlocation = "us-east5"',
    {},
    "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5",
  ],
  [
    'preset = "vertex"\nproject = "p"\nlocation = "eu"',
    {},
    "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu",
  ],
])("%j has its address", (table, env, address) => {
  expect(parseConfig(`[providers.p]\n${table}`, "test", env).providers.get("p").baseUrls).toEqual([address])
})

test.each([
  ['preset = "bedrock"', "providers.p.region: is required, unless AWS_REGION is set"],
  ['preset = "bedrock"\nregion = "US East"', "is not the name of a region"],
  ['preset = "vertex"', "providers.p.project: is required"],
  ['preset = "vertex"\nproject = "p"\ncredentials_env = "GONE"', "GONE is not set"],
  ['preset = "ollama"\nregion = "us-east-1"', "needs the preset bedrock"],
])("%j is refused", (table, words) => {
  expect(() => parseConfig(`[providers.p]\n${table}`, "test", {})).toThrow(words)
})
