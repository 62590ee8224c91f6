import { user } from "../../support/engine.js"

// One request for each route, each place for a key, and each header of a reply.

const KEY = { authorization: "Bearer dummy" }
const ANTHROPIC = { "x-api-key": "dummy", "anthropic-version": "2023-06-01" }
const GOOGLE = { "x-goog-api-key": "dummy" }

const get = (path, headers = KEY) => ({ method: "GET", path, headers })
const post = (path, body, headers = KEY) => ({ method: "POST", path, headers, body })

const messages = [user("Hi")]
const contents = [{ parts: [{ text: "Hi" }] }]
const converse = { messages: [{ role: "user", content: [{ text: "Hi" }] }] }
const EMBEDDER = "openai-chat/m"

export const REQUESTS = [
  ...["/v1/chat/completions", "/chat/completions"].map((path) => post(path, { messages })),
  post("/v1/chat/completions", { messages, stream: true }),
  post("/v1/embeddings", { model: EMBEDDER, input: "Hi" }),
  ...["/v1/models", "/v1/models/local", "/v1/models?client_version=1"].map((path) => get(path)),
  ...["/v1/responses", "/responses", "/v1/responses/input_tokens"].map((path) => post(path, { input: "Hi" })),
  ...["/v1/completions", "/v1/fim/completions"].map((path) => post(path, { prompt: "Hi" })),
  ...["/v1/messages", "/v1/messages/count_tokens"].map((path) =>
    post(path, { model: "claude-any", messages }, ANTHROPIC),
  ),
  ...["/v1/models", "/v1/models/local"].map((path) => get(path, ANTHROPIC)),
  ...["v1beta", "v1alpha", "v1"].flatMap((version) => [
    get(`/${version}/models`, GOOGLE),
    get(`/${version}/models/local`, GOOGLE),
    post(`/${version}/models/local:generateContent`, { contents }, GOOGLE),
  ]),
  ...["streamGenerateContent", "streamGenerateContent?alt=sse", "countTokens"].map((method) =>
    post(`/v1beta/models/local:${method}`, { contents }, GOOGLE),
  ),
  post(`/v1beta/models/${EMBEDDER}:embedContent`, { content: contents[0] }, GOOGLE),
  post(`/v1beta/models/${EMBEDDER}:batchEmbedContents`, { requests: [{ content: contents[0] }] }, GOOGLE),
  post("/api/chat", { messages }),
  post("/api/chat", { messages, stream: false }),
  post("/api/generate", { prompt: "Hi", stream: false }),
  post("/api/embed", { model: EMBEDDER, input: "Hi" }),
  post("/api/embeddings", { model: EMBEDDER, prompt: "Hi" }),
  post("/api/show", { model: "local" }),
  ...["/api/tags", "/api/ps", "/api/version", "/props"].map((path) => get(path)),
  ...["/completion", "/completions"].map((path) => post(path, { prompt: "Hi" })),
  post("/infill", { input_prefix: "a", input_suffix: "b" }),
  // The model is no reranker, so these show only that the routes exist.
  ...["/v1/rerank", "/rerank"].map((path) => post(path, { query: "Hi", documents: ["Hello"] })),
  post("/tokenize", { content: "Hi" }),
  post("/detokenize", { tokens: [72] }),
  post("/apply-template", { messages }),
  post("/v1/responses/compact", { model: "smart", input: "Hi" }),
  post("/v2/rerank", { query: "Hi", documents: ["Hello"] }),
  ...["audio/speech", "images/generations", "moderations"].map((route) =>
    post(`/v1/${route}`, { model: EMBEDDER, input: "Hi" }),
  ),
  ...["converse", "converse-stream"].map((route) => post(`/model/local/${route}`, converse)),
  post("/model/local/count-tokens", { input: { converse } }),
  ...["/openai", "/openai/v1", "/openai/deployments/local", "/v1/v1"].map((base) =>
    post(`${base}/chat/completions`, { messages }),
  ),
  post("/api/pull", { model: "local", stream: false }),
  post("/admin/keys", { name: "routed", tokens_per_day: 5 }),
  post("/admin/keys/revoke", { name: "routed" }),
  ...["/admin/keys", "/admin/status"].map((path) => get(path)),
  post("/admin/unload", { model: "imported" }),
  ...["/health", "/ready"].map((path) => get(path, {})),
  ...["/", "/usage", "/metrics"].map((path) => get(path)),

  get("/v1/models", { "api-key": "dummy" }),
  get("/v1beta/models?key=dummy", {}),
  get("/v1/models", {}),
  get("/usage", { authorization: "Bearer guest-key" }),
  get("/v1/models", { ...KEY, origin: "https://chat.example" }),
  get("/v1/models", { ...KEY, origin: "https://other.example" }),
  post("/v1/chat/completions", { model: "smart", messages, seed: 1 }),
  post("/v1/chat/completions", { model: "gpt-any", messages }),
  post("/v1/chat/completions", { model: "openai-chat/rate-limited", messages }),
  post("/v1/chat/completions", { model: "unknown", messages }),
]
