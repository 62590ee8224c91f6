import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { Losses } from "../../adapters/internal/losses.js"
import { adapters, providerAdapters } from "../../adapters/registry.js"
import { mergeJson } from "../../adapters/util/merge-json.js"
import { parseConfiguredSettings, withConfiguredSettings } from "../../src/config/configured-settings.js"
import { REQUESTS, SETTINGS } from "./spellings.js"

const QUIRKS = [{}, { accepts: ["top_k", "repetition_penalty", "random_seed"] }, { known_fields: [] }]
const MODELS = ["m", "anthropic.claude-sonnet-4-5", "amazon.nova-2"]

/** The client's request, with these fields added. */
function parse(client, spellings) {
  const nest = ([path, value]) => path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value)
  const body = spellings.flatMap(Object.entries).map(nest).reduce(mergeJson, REQUESTS[client.name].body)
  return client.parseRequest({ body }, new Losses())
}

/** The values in the body that the provider gets. `true` and `false` mean nothing without their field. */
function valuesSent(provider, request, target) {
  const values = new Set()
  JSON.stringify(provider.formatRequest(request, target, new Losses()).body, (key, value) => {
    if (typeof value === "boolean") values.add(`${key}=${value}`)
    else if (value !== undefined && typeof value !== "object") values.add(value)
    return value
  })
  return values
}

const pairs = adapters.flatMap((client) =>
  Object.values(providerAdapters).map((provider) => [client, provider]),
)

/** Each spelling alone, and some seeded mixtures of them. */
function mixtures(spellings, agreeing = []) {
  const some = fc.shuffledSubarray([...spellings, ...agreeing], { minLength: 1 })
  return [...spellings.map((one) => [one]), ...fc.sample(some, { seed: 1, numRuns: 8 })]
}

describe.each(Object.entries(SETTINGS))(
  "a client's %s",
  (name, { overrides, off = [], spellings, agreeing, lowering }) => {
    test("never reaches a provider once it is overridden", () => {
      const leaks = []
      const mixed = mixtures(spellings, agreeing)
      for (const table of [...overrides, ...off]) {
        const configured = parseConfiguredSettings("m", { provider: "p", overrides: table }, "test")
        for (const [client, provider] of pairs) {
          // Only a provider of the client's own protocol is given the client's spelling, so those get every variant.
          const isOwn = provider.name.split("-")[0] === client.name.split("-")[0]
          const variants =
            provider.name === "bedrock"
              ? MODELS.map((model) => ({ model }))
              : QUIRKS.map((quirks) => ({ model: "m", quirks }))
          for (const target of isOwn ? variants : [{ model: "m" }]) {
            const send = (fields) =>
              valuesSent(provider, withConfiguredSettings(parse(client, fields), configured), target)
            const expected = send([])
            for (const fields of isOwn ? mixed : [spellings]) {
              const leaked = [...send(fields)].filter((value) => !expected.has(value))
              if (leaked.length > 0)
                leaks.push(`${client.name} to ${provider.name}: ${leaked} from ${JSON.stringify(fields)}`)
            }
          }
        }
      }
      expect(leaks).toEqual([])
    })

    test.each(lowering ?? [])("never reaches a provider whose model has %j", (quirks) => {
      let changes = 0
      for (const [client, provider] of pairs) {
        const request = parse(client, spellings)
        const { effort, budget } = request.reasoning ?? {}
        const thinking = quirks.max_budget ? [budget] : [effort, quirks.thinks && budget]
        const sent = valuesSent(provider, request, { model: "m", quirks })
        // A value that only an unmodelled field holds is not known to be out of range.
        for (const theirs of name === "reasoning" ? thinking : [request.settings[name]]) {
          if (!theirs) continue
          expect(sent, `${client.name} to ${provider.name}`).not.toContain(theirs)
          changes++
        }
      }
      expect(changes).toBeGreaterThan(0)
    })
  },
)

describe("on a client's own protocol", () => {
  const { "openai-chat": chat, "openai-responses": responses } = providerAdapters
  function sent(fields, overrides, quirks = {}) {
    const configured = parseConfiguredSettings("m", { provider: "p", overrides }, "test")
    const request = parse(chat, [fields])
    const target = { model: "m", quirks }
    return chat.formatRequest(
      configured ? withConfiguredSettings(request, configured) : request,
      target,
      new Losses(),
    ).body
  }

  test("every spelling goes out as it came while nothing changes", () => {
    const fields = {
      max_tokens: 50,
      n_predict: 50,
      max_new_tokens: 50,
      repeat_penalty: 1.2,
      repetition_penalty: 1.2,
      dry_sequence_breakers: '"a", "b"',
      enable_thinking: true,
      thinking_budget: 500,
      nvext: { top_k: 5, other: 1 },
      chat_template_kwargs: { enable_thinking: true, style: "short" },
    }
    expect(sent(fields, { temperature: 0.5 })).toMatchObject(fields)
  })

  test.each([
    [{ repetition_penalty: 1.7 }, { repeat_penalty: 1.2 }, { repetition_penalty: 1.2 }],
    [{ "nvext.top_k": 70 }, { top_k: 3 }, { nvext: { top_k: 3 } }],
    [{}, { min_p: 0.1 }, { min_p: 0.1 }],
  ])("after %j, the override %j goes out in the client's field", (fields, overrides, expected) => {
    expect(sent(fields, overrides)).toMatchObject(expected)
  })

  test("an override can switch a setting off", () => {
    const fields = { logprobs: true, stop: "x", grammar: "g", response_format: { type: "json_object" } }
    const body = sent(fields, { logprobs: false, stop: [], grammar: "", response_format: { type: "text" } })
    expect(Object.keys(fields).filter((field) => body[field] !== undefined)).toEqual([])
  })

  test("a default that switches a setting off leaves the client's own fields alone", () => {
    const configured = parseConfiguredSettings("m", { provider: "p", defaults: { max_tokens: 0 } }, "test")
    const request = withConfiguredSettings(parse(chat, [{ max_new_tokens: 50 }]), configured)
    expect(chat.formatRequest(request, { model: "m" }, new Losses()).body.max_new_tokens).toBe(50)
  })

  test("a tool that a program adds to a parsed request is sent", () => {
    const request = parse(responses, [])
    request.tools.push({ type: "function", name: "added" })
    const { tools } = responses.formatRequest(request, { model: "m" }, new Losses()).body
    expect(tools.map(({ name }) => name)).toEqual(["f", "added"])
  })
})
