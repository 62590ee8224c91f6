import { generateKeyPairSync, verify } from "node:crypto"
import { text } from "node:stream/consumers"
import { listen, TURNS } from "../support/provider.js"

const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 })
const EMAIL = "gateway@my-project.iam.gserviceaccount.com"
const MODEL_PATH =
  /^\/v1\/projects\/my-project\/locations\/global\/(?:publishers\/(\w+)\/models|endpoints)\/([\w.@-]+):(\w+)(\?alt=sse)?$/
const SHARED_CHAT_PATH = "/v1/projects/my-project/locations/global/endpoints/openapi/chat/completions"
const IMPERSONATION_PATH = `/v1/projects/-/serviceAccounts/${EMAIL}:generateAccessToken`
const PUBLISHED = {
  google: /^(gemini|text-)/,
  anthropic: /^(claude|count-tokens)/,
  mistralai: /^(mistral|codestral)/,
  intfloat: /e5/,
  tuned: /^\d+$/,
}

function acceptsAssertion(assertion) {
  const [header, claims, signature] = assertion.split(".")
  const [{ alg }, { iss, aud, scope, iat, exp }] = [header, claims].map((part) =>
    JSON.parse(Buffer.from(part, "base64url")),
  )
  return (
    verify(
      "RSA-SHA256",
      Buffer.from(`${header}.${claims}`),
      publicKey,
      Buffer.from(signature, "base64url"),
    ) &&
    [alg, iss, aud, scope].join() ===
      `RS256,${EMAIL},https://oauth2.googleapis.com/token,https://www.googleapis.com/auth/cloud-platform` &&
    Math.abs(iat - Date.now() / 1000) < 60 &&
    exp > iat &&
    exp - iat <= 3600
  )
}

function acceptsGrant(form) {
  if (form.get("grant_type") === "urn:ietf:params:oauth:grant-type:jwt-bearer")
    return acceptsAssertion(form.get("assertion"))
  if (form.get("grant_type") === "urn:ietf:params:oauth:grant-type:token-exchange")
    return ["subject_token", "audience"].map((name) => form.get(name)).join() === "pod-token,pool"
  return (
    ["grant_type", "client_secret", "refresh_token"].map((name) => form.get(name)).join() ===
    "refresh_token,secret,refresh-token-1"
  )
}

function embeddingReply(id, method, { instances, content }) {
  if (method !== (/embedding-2|maas/.test(id) ? "embedContent" : "predict")) return "No such method."
  if (content)
    return { embedding: { values: [content.parts[0].text.length] }, usageMetadata: { promptTokenCount: 2 } }
  const most = id.startsWith("gemini") ? 1 : 250
  if (instances.length > most) return `${most} instance(s) is allowed per prediction.`
  if (JSON.stringify(instances).length / 4 > 20_000) return "The model supports up to 20000 input tokens."
  return {
    predictions: instances.map(({ content }) => ({
      embeddings: { values: [content.length], statistics: { token_count: 2 } },
    })),
  }
}

function chatReply({ model, messages }, expected) {
  return messages && expected.test(model) ? { raw: TURNS["openai-chat"] } : "Malformed publisher model."
}

function modelReply(publisher, id, method, body) {
  if (/embedding|e5/.test(id)) return embeddingReply(id, method, body)
  if (publisher === "anthropic") return claudeReply(id, method, body)
  if (publisher !== "mistralai") return geminiReply(method, body)
  return method === (body.stream ? "streamRawPredict" : "rawPredict")
    ? chatReply(body, /^[\w-]+$/)
    : "No such method."
}

function geminiReply(method, body) {
  for (const { parameters, parametersJsonSchema: schema = parameters } of body.tools?.[0]
    .functionDeclarations ?? [])
    if (schema && !schema.type) return "functionDeclaration parameters schema should be of type OBJECT."
  if (!body.contents) return 'Unknown name "generateContentRequest": Cannot find field.'
  for (const { role, parts } of body.contents) {
    if (role !== "user" && role !== "model") return "Please use a valid role: user, model."
    if (parts.some((part) => (part.functionCall ?? part.functionResponse)?.id))
      return "Unknown name \"id\" at 'function_call': Cannot find field."
  }
  if (method === "countTokens") return { totalTokens: 41 }
  return /^(generateContent|streamGenerateContent)$/.test(method) ? { raw: TURNS.gemini } : "No such method."
}

function claudeReply(id, method, body) {
  if (id === "count-tokens") return body.model ? { input_tokens: 42 } : "model: Field required"
  if (body.anthropic_version !== "vertex-2023-10-16") return "anthropic_version: Field required"
  if ("model" in body) return "model: Extra inputs are not permitted"
  return method === (body.stream ? "streamRawPredict" : "rawPredict")
    ? { raw: TURNS.anthropic }
    : "No such method."
}

/** Vertex AI for one project, with Google's token server at /token and a metadata server's one route. */
export async function mockVertex() {
  const mock = { url: "", last: undefined, issued: 0, valid: new Set(), lifetime: 3600, tokenStatus: 200 }
  mock.url = await listen(async (request, response) => {
    const { url, headers } = request
    const sent = await text(request)
    const reply = (status, body) => response.writeHead(status).end(body.raw ?? JSON.stringify(body))
    const refuse = (code, message) => reply(code, { error: { code, message } })
    const isMetadata = url === "/computeMetadata/v1/instance/service-accounts/default/token"
    if (url === "/token" || isMetadata) {
      if (mock.tokenStatus !== 200) return reply(mock.tokenStatus, { error: "unavailable" })
      if (isMetadata ? headers["metadata-flavor"] !== "Google" : !acceptsGrant(new URLSearchParams(sent)))
        return reply(400, { error: "invalid_grant", error_description: "Invalid JWT Signature." })
      const access_token = `ya29.token-${++mock.issued}`
      mock.valid.add(`Bearer ${access_token}`)
      return reply(200, { access_token, expires_in: mock.lifetime, token_type: "Bearer" })
    }
    if (!mock.valid.has(headers.authorization))
      return refuse(401, "Request had invalid authentication credentials.")
    const body = JSON.parse(sent)
    if (url === IMPERSONATION_PATH && body.scope?.length > 0) {
      const accessToken = `ya29.impersonated-${++mock.issued}`
      mock.valid.add(`Bearer ${accessToken}`)
      return reply(200, { accessToken, expireTime: new Date(Date.now() + 3_600_000) })
    }
    const [, publisher = "tuned", id, method] = MODEL_PATH.exec(url) ?? []
    if (url !== SHARED_CHAT_PATH && !PUBLISHED[publisher]?.test(id))
      return refuse(404, "Publisher Model was not found.")
    mock.last = { path: url, headers, body, text: sent }
    if (headers["anthropic-beta"]?.includes("new-flag"))
      return refuse(400, "Unexpected value(s) `new-flag` for the `anthropic-beta` header.")
    const answer = id ? modelReply(publisher, id, method, body) : chatReply(body, /^[\w-]+\/[\w.-]+$/)
    return typeof answer === "string" ? refuse(400, answer) : reply(200, answer)
  })
  const token_uri = `${mock.url}/token`
  const private_key = privateKey.export({ type: "pkcs8", format: "pem" })
  return Object.assign(mock, {
    serviceAccount: { type: "service_account", client_email: EMAIL, private_key, token_uri },
    user: {
      type: "authorized_user",
      client_id: "id",
      client_secret: "secret",
      refresh_token: "refresh-token-1",
      quota_project_id: "billed",
      token_uri,
    },
    impersonationUrl: mock.url + IMPERSONATION_PATH,
    toml: `[providers.gcp]\npreset = "vertex"\nproject = "my-project"\nbase_url = "${mock.url}"\nretries = 0\n`,
  })
}
