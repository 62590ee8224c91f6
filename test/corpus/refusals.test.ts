import { describe, expect, test } from "vitest"
import { answeringProvider, serveVendors } from "../support/strict/vendors.js"
import { CORPUS, exchanges } from "./recorded.js"

/** No change to a request could help with these: a wrong key, model or id, a prompt too long, a bad file, an outage. */
const NOT_OURS =
  /bad-apikey|auth-error|bad-model|correlation-id|nonexistent|extractor-failure|error-classif|context-length|gif-url|direct-url|huggingface.*-500|voxtral/

const PRESET_BY_NAME = /anthropic|google|ollama|mistral|groq|deepseek|openai/
const provider = await answeringProvider()

const refused = ["anthropic", "gemini", "ollama", "openai-chat", "openai-responses"].flatMap((protocol) =>
  exchanges(protocol)
    .filter(
      ({ name, request, response }) =>
        request && [400, 422, 500].includes(response.status) && !NOT_OURS.test(name),
    )
    .map((exchange) => ({ ...exchange, protocol })),
)

const ROUTES = {
  anthropic: "/v1/messages",
  ollama: "/api/chat",
  "openai-chat": "/v1/chat/completions",
  "openai-responses": "/v1/responses",
}

const has = (pattern) => (sent) => pattern.test(JSON.stringify(sent))
const hasStrictTools = (most) => (sent) => sent.tools.filter(({ strict }) => strict).length > most

/** For each recorded refusal: whether a request still has its fault. */
const FAULTS = [
  [
    /gensync-json/,
    ({ output_config }) =>
      output_config?.format && output_config.format.schema.additionalProperties !== false,
  ],
  [/effort-xhigh/, has(/"xhigh"/)],
  [/cyclic-root|scalar-root/, ({ tools }) => tools[0].input_schema.type !== "object"],
  [
    /recursive-ref|union-paramete|optional-parameters/,
    (sent, recorded) => !hasFewerStrictTools(sent, recorded),
  ],
  [/twenty-one-strict/, hasStrictTools(20)],
  [/validation-error|model-http-error/, ({ temperature }) => temperature < 0 || temperature > 1],
  [/toplogprobs/, has(/logprobs/i)],
  [/multimodal-(image|audio)/, has(/"(image_url|images|input_audio)"/)],
  [/websearch/, has(/"web_search"/)],
  [/tool-use-failed/, ({ tool_choice }) => tool_choice === "required" || typeof tool_choice === "object"],
  [
    /interleaved/,
    ({ input }) =>
      input.some(({ type }, at) => type === "function_call" && !/^function_call/.test(input[at + 1].type)),
  ],
  [
    /modified-history/,
    ({ input }) => input.some(({ type, id }, at) => type === "reasoning" && id && !input[at + 1].id),
  ],
]

function hasFewerStrictTools(sent, recorded) {
  return !hasStrictTools(recorded.tools.filter(({ strict }) => strict).length - 1)(sent)
}

describe.skipIf(!CORPUS)("a recorded refusal is prevented or learnt", () => {
  test.each(CORPUS ? refused : [{}])("$name", async ({ name, protocol, request, response: refusal }) => {
    const [, isFaulty] = FAULTS.find(([pattern]) => pattern.test(name))
    expect(isFaulty(request.body, request.body), "the recorded request has the fault").toBeTruthy()
    provider.reply = (response, sent) =>
      isFaulty(sent.body, request.body)
        ? response.writeHead(refusal.status).end(refusal.body)
        : provider.answer(response, sent)
    const preset = PRESET_BY_NAME.exec(name)?.[0] ?? "vllm"
    const [, id = request.body.model ?? "m", method] = /models\/(.+):(.+)/.exec(request.path) ?? []
    const base = protocol.startsWith("openai") ? `${provider.url}/v1` : provider.url
    const toml = `[providers.p]\npreset = "${preset}"\nprotocol = "${protocol}"\nbase_url = "${base}"\napi_key_env = "KEY"\nretries = 0`
    const { url } = await serveVendors(provider, { toml })
    const body = JSON.stringify({ ...request.body, model: `p/${id}` })
    const reply = await fetch(url + (ROUTES[protocol] ?? `/v1beta/models/p/${id}:${method}`), {
      method: "POST",
      body,
    })
    expect(reply.status, await reply.text()).toBe(200)
  })
})
