import { generateKeyPairSync, verify } from "node:crypto"
import { text } from "node:stream/consumers"
import { listen, TURNS } from "../support/provider.js"

const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 })
const EMAIL = "gateway@my-project.iam.gserviceaccount.com"
const MODEL_PATH =
  /^\/v1\/projects\/my-project\/locations\/global\/publishers\/(google|anthropic)\/models\/([\w.@-]+):(\w+)(\?alt=sse)?$/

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
  return (
    ["grant_type", "client_secret", "refresh_token"].map((name) => form.get(name)).join() ===
    "refresh_token,secret,refresh-token-1"
  )
}

function geminiReply(method, body) {
  if (method === "predict")
    return {
      predictions: body.instances.map(({ content }) => ({
        embeddings: { values: [content.length], statistics: { token_count: 2 } },
      })),
    }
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
    const [, publisher, id, method] = MODEL_PATH.exec(url) ?? []
    if (!id || (publisher === "anthropic") !== /^(claude|count-tokens)/.test(id))
      return refuse(404, "Publisher Model was not found.")
    const body = JSON.parse(sent)
    mock.last = { path: url, headers, body, text: sent }
    const answer = publisher === "google" ? geminiReply(method, body) : claudeReply(id, method, body)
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
    toml: `[providers.gcp]\npreset = "vertex"\nproject = "my-project"\nbase_url = "${mock.url}"\nretries = 0\n`,
  })
}
