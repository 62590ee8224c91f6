import { describe, expect, test } from "vitest"
import { readProviderError } from "../../adapters/shared/provider-error.js"
import { readRefusal } from "../../src/providers/learning/read-refusal.js"
import { answeringProvider, serveVendors } from "../support/strict/vendors.js"
import { CORPUS, exchanges, valuesIn } from "./recorded.js"

const ROUTES = {
  anthropic: "/v1/messages",
  gemini: "/v1beta/models/p/m",
  ollama: "/api/chat",
  "openai-chat": "/v1/chat/completions",
  "openai-responses": "/v1/responses",
}

/** The recorded error of an exchange, which may be an event in an HTTP 200 reply. */
function errorOf({ status, body }) {
  const values = valuesIn(body)
  if (status >= 400) return readProviderError(values[0] ?? body, status)
  const event = values.find((value) => value?.error)
  return event && readProviderError(event)
}

const failed = Object.keys(ROUTES)
  .flatMap((protocol) => exchanges(protocol).map((exchange) => ({ ...exchange, protocol })))
  .filter(({ request, response }) => request && errorOf(response))

const has = (pattern) => (sent) => pattern.test(JSON.stringify(sent))
const strictTools = ({ tools }) => tools.filter(({ strict }) => strict).length
const keepsStrictTools = (sent, recorded) => strictTools(sent) >= strictTools(recorded)
const inOldTurn = ({ messages }) => ({
  messages: [...messages, { role: "assistant", content: "I see." }, { role: "user", content: "Thanks." }],
})
const besideOwnTool = ({ tools }) => ({ tools: [...tools, { type: "function", function: { name: "read" } }] })

/**
 * Refusals that a change to the request cures, by file name. `lesson` is the first that the refusal teaches. `isFaulty`
 * says whether the provider would refuse a body. `prevented` marks a fault that the protocol's own rules remove.
 * Where the cure leaves out context, `dispensable` gives the fields of a request that does not depend on it.
 */
const CURABLE = [
  {
    file: /gensync-json-400/,
    lesson: { scope: "model", quirks: { schemas: "anthropic" } },
    isFaulty: ({ output_config }) =>
      output_config?.format && output_config.format.schema.additionalProperties !== false,
    prevented: true,
  },
  {
    file: /effort-xhigh/,
    lesson: { scope: "model", quirks: { efforts: ["low", "medium", "high", "max"] } },
    isFaulty: has(/"xhigh"/),
  },
  {
    file: /cyclic-root|scalar-root/,
    isFaulty: ({ tools }) => tools[0].input_schema.type !== "object",
    prevented: true,
  },
  {
    file: /recursive-ref|seventeen-union|optional-parameters|twenty-one-strict/,
    lesson: { scope: "request", quirks: { rejects: ["strict"] } },
    isFaulty: keepsStrictTools,
    prevented: true,
  },
  {
    file: /sixteen-union/,
    lesson: { scope: "request", quirks: { rejects: ["strict"] } },
    isFaulty: keepsStrictTools,
  },
  {
    file: /validation-error/,
    lesson: { scope: "model", quirks: { max_temperature: 1 } },
    isFaulty: ({ temperature }) => temperature < 0,
    prevented: true,
  },
  {
    file: /genstream-toplogprobs/,
    lesson: { scope: "streaming", quirks: { rejects: ["logprobs"] } },
    isFaulty: has(/logprobs/i),
  },
  {
    file: /gensync-toplogprobs/,
    lesson: { scope: "thinking", quirks: { rejects: ["logprobs"] } },
    isFaulty: has(/logprobs/i),
  },
  {
    file: /baseten.*image/,
    lesson: { scope: "model", quirks: { vision: false } },
    isFaulty: has(/"image_url"/),
    dispensable: inOldTurn,
  },
  {
    file: /(huggingface|llamacpp).*image/,
    lesson: { scope: "model", quirks: { rejects: ["image"] } },
    isFaulty: has(/"image_url"/),
    dispensable: inOldTurn,
  },
  {
    file: /xiaomi.*video/,
    lesson: { scope: "model", quirks: { rejects: ["image"] } },
    isFaulty: has(/"video_url"/),
    dispensable: inOldTurn,
  },
  {
    file: /multimodal-audio/,
    lesson: { scope: "model", quirks: { rejects: ["audio"] } },
    isFaulty: has(/"input_audio"/),
    dispensable: inOldTurn,
  },
  {
    file: /websearch/,
    lesson: { scope: "request", quirks: { rejects: ["tools.web_search"] } },
    isFaulty: has(/"web_search"/),
    dispensable: besideOwnTool,
  },
  {
    file: /direct-url-image/,
    lesson: { scope: "request", quirks: { fetches_urls: false } },
    isFaulty: has(/"file_?[uU]ri"/),
  },
  {
    file: /tool-use-failed/,
    lesson: { scope: "request", quirks: { forced_tools: "never" } },
    isFaulty: ({ tool_choice }) => tool_choice === "required" || typeof tool_choice === "object",
  },
  {
    file: /interleaved/,
    lesson: { scope: "model", quirks: { adjacent_results: true } },
    isFaulty: ({ input }) =>
      input.some(({ type }, at) => type === "function_call" && !/^function_call/.test(input[at + 1].type)),
  },
  {
    file: /modified-history/,
    lesson: { scope: "request", quirks: { rejects: ["seals"] } },
    isFaulty: ({ input }) =>
      input.some(({ type, id }, at) => type === "reasoning" && id && !input[at + 1].id),
  },
]

/** Errors that must teach nothing, by their cause and file name. */
const INCURABLE = {
  "a wrong key": /bad-apikey|auth-error|-40[13]\.json/,
  "an unknown model or id":
    /bad-model|correlation-id|nonexistent|extractor-failure|error-classif|errorresponse/,
  "a negative temperature": /model-http-error/,
  "a quota": /-(402|429)\.json/,
  "a token limit": /context-length|gpt-audio-genstream-stop|openrouter-stream-error/,
  "a file that cannot be fetched or read": /gif-url|gif-inline|direct-url-audio/,
  "a failure that names no cause": /huggingface.*-50[02]|voxtral|openrouter.*jsonschema/,
}

const cureOf = ({ name }) => CURABLE.find(({ file }) => file.test(name))
const isIncurable = ({ name }) => Object.values(INCURABLE).some((file) => file.test(name))
const provider = await answeringProvider()

describe.skipIf(!CORPUS)("recorded errors", () => {
  test("are each listed as curable or as incurable, and every listed kind is recorded", () => {
    const names = failed.map(({ name }) => name)
    const patterns = [...CURABLE.map(({ file }) => file), ...Object.values(INCURABLE)]
    expect(failed.filter((one) => Boolean(cureOf(one)) === isIncurable(one)).map(({ name }) => name)).toEqual(
      [],
    )
    expect(patterns.filter((file) => !names.some((name) => file.test(name)))).toEqual([])
  })

  test.each(failed)("$name teaches its lesson, or nothing", (exchange) => {
    const { request, response } = exchange
    const error = errorOf(response)
    error.details.providerBody = response.body
    const [first] = readRefusal(error, { body: request.body, maxTokens: request.body.max_tokens })
    expect(first && { scope: first.scope, quirks: first.quirks }).toEqual(cureOf(exchange)?.lesson)
  })

  // The provider has no preset and the model is in no catalogue, so only the refusal can tell us what to change.
  test.each(failed.filter(cureOf))("$name is cured at an unknown provider", async (exchange) => {
    const { protocol, request, response: refusal } = exchange
    const { isFaulty, prevented, lesson, dispensable } = cureOf(exchange)
    expect(isFaulty(request.body, request.body), "the recorded request has the fault").toBeTruthy()
    let refusals = 0
    provider.reply = (response, sent) => {
      if (!isFaulty(sent.body, request.body)) return provider.answer(response, sent)
      refusals++
      response.writeHead(refusal.status, { "content-type": refusal.content_type }).end(refusal.body)
    }
    const base = protocol.startsWith("openai") ? `${provider.url}/v1` : provider.url
    const toml = `[providers.p]\nprotocol = "${protocol}"\nbase_url = "${base}"\napi_key_env = "KEY"\nretries = 0`
    const { url } = await serveVendors(provider, { toml })
    const [method = ""] = /:\w+.*/.exec(request.path) ?? []
    const ask = (fields) =>
      fetch(url + ROUTES[protocol] + method, {
        method: "POST",
        body: JSON.stringify({ ...request.body, ...fields, model: "p/m" }),
      })
    if (dispensable) expect((await ask()).status, "while the answer depends on it").toBeOneOf([400, 422])

    async function refusalsOfOneRequest() {
      refusals = 0
      const reply = await ask(dispensable?.(request.body))
      expect(reply.status, await reply.text()).toBe(200)
      return refusals
    }

    expect(await refusalsOfOneRequest()).toBe(prevented ? 0 : 1)
    const isForgotten = !prevented && lesson.scope === "request"
    expect(await refusalsOfOneRequest(), "when it is asked again").toBe(isForgotten ? 1 : 0)
  })
})
