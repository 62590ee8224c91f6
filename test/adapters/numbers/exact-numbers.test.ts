import fc from "fast-check"
import { describe, expect, test, vi } from "vitest"
import { ExactNumber, fold, Losses, parseWireJson, stringifyJson } from "../../../adapters/index.js"
import { providerAdapters } from "../../../adapters/registry.js"
import { parseExactJson } from "../../../adapters/util/json-numbers.js"
import { fuzz } from "../../support/fuzz.js"
import { serveLibrary } from "../../support/library-app.js"
import { PROTOCOLS, providersToml, scriptedProvider, sse } from "../../support/provider.js"
import { holds, replyText, requestText } from "./wire.js"

const EXAMPLES = ["1234567890123456789", "0.1234567890123456789012", "1e400", "1.0", "-0", "1E+2", "7"]

const number = fc.oneof(
  fc.constantFrom(...EXAMPLES),
  fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][-+]?\d{1,3})?$/),
)
/** Texts that look like a payload, a number or the end of a string. */
const text = fc
  .array(fc.constantFrom('"', "\\", '"input":', "{", "}", "[", ":", ",", " ", "é", ...EXAMPLES), {
    maxLength: 6,
  })
  .map((pieces) => JSON.stringify(pieces.join("")))
const key = fc.constantFrom("a", "input", "toJSON", "__proto__", "isLosslessNumber", 'x"json', "b\\")

/** Compact JSON text, as `stringifyJson` writes it. */
const { value: json, object } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, number, text, fc.constantFrom("true", "null"), tie("list"), tie("object")),
  list: fc.array(tie("value"), { maxLength: 3 }).map((items) => `[${items}]`),
  object: fc
    .uniqueArray(fc.tuple(key, tie("value")), { minLength: 1, maxLength: 3, selector: ([name]) => name })
    .map((members) => `{${members.map(([name, value]) => `${JSON.stringify(name)}:${value}`)}}`),
}))
const payload = fc.tuple(number, object).map(([id, rest]) => `{"id":${id},"rest":${rest}}`)

describe("JSON", () => {
  test("is written as it was read, and differs from the native parse only in its digits", () => {
    fuzz(json, (source) => {
      const value = parseExactJson(` ${source}\n`)
      expect(stringifyJson(value)).toBe(source)
      for (const parsed of [value, parseWireJson(source)])
        expect(JSON.stringify(parsed)).toBe(JSON.stringify(JSON.parse(source)))
    })
  })

  test("of a protocol keeps digits in its payloads, and not in settings or in texts that hold JSON", () => {
    const inner = JSON.stringify('{"input":{"n":1.0}}')
    const body = parseWireJson(`{"temperature":1.0,"text":${inner},"input":[{"n":2.0,"args"\n:\t{"n":3.0}}]}`)
    expect(body.temperature).toBe(1)
    expect(body.input[0].args.n).toBeInstanceOf(ExactNumber)
    expect(stringifyJson(body)).toBe(`{"temperature":1,"text":${inner},"input":[{"n":2,"args":{"n":3.0}}]}`)
  })

  test("keeps a text as text, even if it equals what holds a number's place while it is written", () => {
    const guessed = "aaaaaaaa-aaaa-4aaa-aaaa-aaaaaaaaaaaa"
    const draw = vi.spyOn(crypto, "randomUUID").mockReturnValueOnce(guessed)
    const source = `["${guessed.slice(0, 8)}",1.0]`
    expect(stringifyJson(parseExactJson(source))).toBe(source)
    expect(draw).toHaveBeenCalledTimes(2)
    draw.mockRestore()
  })

  test("that is invalid stays invalid, and deep nesting needs no stack", () => {
    for (const source of ['{"input":{1.0:2}}', '{"input":{"a":01.0}}', '{"input":{"a":1.0'])
      expect(() => parseWireJson(source)).toThrow(SyntaxError)
    expect(() => parseWireJson(`{"json":${"[".repeat(50_000)}1.0${"]".repeat(50_000)}}`)).not.toThrow()
  })
})

const ALL = Object.keys(providerAdapters)
const PAIRS = ALL.flatMap((client) => ALL.map((provider) => [client, provider]))
const TARGET = { model: "m" }

describe("the library's adapters", () => {
  test.each(PAIRS)("carry every digit from %s to %s, and back", (client, provider) => {
    const [from, to] = [providerAdapters[client], providerAdapters[provider]]
    const turn = fc.record({ args: payload, result: payload, constant: number, answer: payload })
    const check = (sent) => {
      const losses = new Losses()
      const body = parseWireJson(requestText(client, sent))
      const request = from.parseRequest({ body, params: { name: "m" } }, losses)
      const written = stringifyJson(to.formatRequest(request, TARGET, losses).body)
      for (const piece of [sent.args, sent.result, `{"const":${sent.constant}}`])
        expect(holds(written, piece), `${piece} in ${written}`).toBe(true)

      const parser = to.createStreamParser(request, TARGET)
      const chunks = [...parser.push(replyText(provider, sent.answer)), ...parser.end()]
      const formatter = from.createStreamFormatter(request, { losses })
      const streamed = chunks.map(formatter.formatStreamChunk).join("") + formatter.formatStreamEnd()
      const whole = stringifyJson(from.formatResponse(fold(chunks), request, { losses }))
      for (const reply of [streamed, whole]) expect(holds(reply, sent.answer), reply).toBe(true)
    }
    fuzz(turn, check, 8)
  })
})

const upstream = await scriptedProvider()
const server = await serveLibrary(providersToml(upstream.url))
const post = async (path, body) => (await fetch(server.url + path, { method: "POST", body })).text()

const PATHS = {
  "openai-chat": () => "/v1/chat/completions",
  "openai-responses": () => "/v1/responses",
  anthropic: () => "/v1/messages",
  gemini: (model, stream) =>
    `/v1beta/models/${model}:${stream ? "streamGenerateContent?alt=sse" : "generateContent"}`,
  ollama: () => "/api/chat",
  bedrock: (model, stream) => `/model/${encodeURIComponent(model)}/converse${stream ? "-stream" : ""}`,
}
const ARGS = `{"all":[${EXAMPLES}]}`
const TURN = { args: ARGS, result: `{"got":[${EXAMPLES}]}`, constant: EXAMPLES[0] }

describe("the server", () => {
  test.each(ALL)("carries every digit between a client of %s and each provider", async (client) => {
    for (const provider of PROTOCOLS) {
      for (const stream of [false, true]) {
        const model = `${provider}/m`
        upstream.reply = replyText(provider, ARGS)
        const reply = await post(PATHS[client](model, stream), requestText(client, TURN, model, stream))
        expect(holds(reply, ARGS), reply).toBe(true)
        for (const piece of [ARGS, TURN.result, `{"const":${TURN.constant}}`])
          expect(holds(upstream.last.text, piece), upstream.last.text).toBe(true)
      }
    }
  })

  test("counts a number's digits towards the size of its schema", async () => {
    const turn = { ...TURN, constant: "9".repeat(2_000_000) }
    expect(await post("/v1/messages", requestText("anthropic", turn, "anthropic/m"))).toContain(
      "limits.schema_mb",
    )
  })

  test("keeps the digits of arguments that Gemini streams in pieces", async () => {
    const event = (call, more = "") =>
      `{"candidates":[{"content":{"parts":[{"functionCall":${call}}]}${more}}]}`
    upstream.reply = sse(
      event('{"name":"f","willContinue":true}'),
      event(`{"partialArgs":[{"jsonPath":"$.id","numberValue":${EXAMPLES[0]}}],"willContinue":true}`),
      event("{}", ',"finishReason":"STOP"'),
    )
    const reply = await post("/v1/messages", requestText("anthropic", TURN, "gemini/m"))
    expect(reply).toContain(`"input":{"id":${EXAMPLES[0]}}`)
  })

  test("keeps the digits of a stored response's history", async () => {
    upstream.reply = replyText("anthropic", ARGS)
    const { id } = JSON.parse(
      await post("/v1/responses", requestText("openai-responses", TURN, "anthropic/m")),
    )
    const input = [{ type: "function_call_output", call_id: "c2", output: "Done" }]
    await server.json("/v1/responses", { model: "anthropic/m", previous_response_id: id, input })
    expect(upstream.last.text.split(`"input":${ARGS}`)).toHaveLength(3)
    expect(holds(upstream.last.text, TURN.result)).toBe(true)
    expect(await (await fetch(`${server.url}/v1/responses/${id}`)).text()).toContain(
      `"const":${TURN.constant}`,
    )
  })
})
