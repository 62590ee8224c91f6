import fc from "fast-check"
import { describe, expect, test, vi } from "vitest"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import { providerAdapters } from "../../../adapters/registry.js"
import { CallArguments } from "../../../adapters/stream/call-arguments.js"
import { fold } from "../../../adapters/stream/fold.js"
import { fuzz, mutated } from "../../support/fuzz.js"
import { PROTOCOLS, TURNS } from "../../support/provider.js"

const FRAGMENTS = [
  '"',
  "\\",
  "{",
  "}",
  "[",
  "]",
  ",",
  "\n",
  "\n\n",
  "data: ",
  "error: ",
  "null",
  "[DONE]",
  "\ud83d",
]
const ODD_VALUES = [null, 0, -1, 1e9, 0.5, true, "", "x", "__proto__", [], [null], [[]], {}, { length: 1e9 }]

/** The reply with some of its JSON values replaced by ones of another type. */
function withOddValues(reply) {
  return fc
    .array(fc.tuple(fc.nat(80), fc.constantFrom(...ODD_VALUES)), { minLength: 1, maxLength: 3 })
    .map((edits) => {
      const odd = new Map(edits)
      let count = 0
      const replace = (_, value) => (odd.has(++count) ? odd.get(count) : value)
      return reply.replace(/\{.*\}$/gm, (json) => JSON.stringify(JSON.parse(json, replace)))
    })
}

/** Reads a reply in pieces, and writes it for a client both ways. */
function translate(upstream, client, body, size) {
  const request = {
    protocol: client,
    model: "m",
    messages: [],
    tools: [],
    settings: {},
    delivery: { stream: true },
  }
  const context = { losses: new Losses() }
  const parser = providerAdapters[upstream].createStreamParser(request, { model: "m" })
  const chunks = []
  for (let at = 0; at < body.length; at += size) chunks.push(...parser.push(body.slice(at, at + size)))
  chunks.push(...parser.end())
  const formatter = providerAdapters[client].createStreamFormatter(request, context)
  for (const chunk of chunks) formatter.formatStreamChunk(chunk)
  providerAdapters[client].formatResponse(fold(chunks), request, context)
}

describe.each(PROTOCOLS)("a damaged reply of %s", (upstream) => {
  test.each([
    ["bytes", () => mutated([TURNS[upstream]], FRAGMENTS)],
    ["values", () => withOddValues(TURNS[upstream])],
  ])("is either translated or the provider's error, and never a bug of ours (%s)", (_, bodies) => {
    fuzz(
      fc.tuple(bodies(), fc.constantFrom(...PROTOCOLS), fc.integer({ min: 1, max: 500 })),
      ([body, client, size]) => {
        try {
          translate(upstream, client, body, size)
        } catch (error) {
          if (!(error instanceof ProxyError)) throw error
        }
      },
    )
  })
})

test("a call's arguments pass unchanged however they are cut, and are unterminated exactly until their end", () => {
  const objects = fc
    .dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }), { minKeys: 1 })
    .map((value) => JSON.stringify(value))
  fuzz(fc.tuple(objects, fc.integer({ min: 1, max: 9 })), ([json, size]) => {
    const call = new CallArguments()
    let sent = ""
    for (let at = 0; at < json.length; at += size) {
      sent += call.push(json.slice(at, at + size))
      expect(call.unterminated).toBe(at + size < json.length)
    }
    expect([sent + call.end(false), call.complete]).toEqual([json, true])
  })
})

test("the text that is parsed for a call grows with its length, also where every delta repeats the tool's name", () => {
  const delta = (text) => ({
    choices: [{ delta: { tool_calls: [{ index: 0, function: { name: "f", arguments: text } }] } }],
  })
  const events = ['{"a":"', ...Array(3000).fill("0123456789"), '"}'].map(delta)
  const body = `${events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("")}data: [DONE]\n\n`
  const parse = vi.spyOn(JSON, "parse")
  translate("openai-chat", "anthropic", body, 1000)
  const parsed = parse.mock.calls.reduce((sum, [text]) => sum + text.length, 0)
  parse.mockRestore()
  expect(parsed).toBeLessThan(2 * body.length)
})
