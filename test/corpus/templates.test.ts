import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Interpreter, Template } from "@huggingface/jinja"
import fc from "fast-check"
import { describe, expect, test, vi } from "vitest"
import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { transformRequest } from "../../adapters/transform/index.js"
import { compileNativeTemplate } from "../../src/engine/llama/addon.js"
import { Prompter } from "../../src/engine/prompt/prompter.js"
import { shortenScans } from "../../src/engine/prompt/shorten-scans.js"
import { compileTemplate } from "../../src/engine/prompt/template.js"
import { CLIENTS } from "../support/clients.js"
import { filler, modelsToml, random, system, user } from "../support/engine.js"
import { fuzz } from "../support/fuzz.js"
import { runtime } from "../support/in-process.js"
import { parseOutput } from "../support/parse.js"
import { ROOT } from "../support/processes.js"
import { serve } from "../support/server.js"
import { CORPUS, filesIn } from "./recorded.js"

const AWKWARD = {
  code: "  if (a < b && c > \"d\") {\n\treturn '\\n' // </div> {{ x }} é 🙂\n  }\n",
  count: -12,
  digits: "007",
  flag: false,
  nested: { list: [1.5, "two", { three: true }], empty: {} },
}
const described = (type) => ({ type, description: "Described." })
const parameters = {
  type: "object",
  properties: {
    code: described("string"),
    count: described("integer"),
    digits: described("string"),
    flag: described("boolean"),
    nested: { ...described("object"), properties: { empty: { ...described("object"), properties: {} } } },
  },
  required: ["code"],
}
const tools = [{ type: "function", function: { name: "edit_file", description: "Edits.", parameters } }]
const call = { id: "call_1", function: { name: "edit_file", arguments: JSON.stringify(AWKWARD) } }
const loop = [
  system("Rules"),
  user("ASKED"),
  { role: "assistant", tool_calls: [call] },
  { role: "tool", tool_call_id: "call_1", content: "RESULT" },
]

const prompters = filesIn("templates").map(({ name, text }) => {
  const render = compileTemplate(text, { bos_token: "<s>", eos_token: "</s>" }, (source) =>
    compileNativeTemplate(runtime.addon, source),
  )
  return {
    name: name.replace(".jinja", ""),
    source: text,
    compiled: render,
    prompter: new Prompter(render, text, { control: [], userDefined: [] }),
  }
})

function render({ prompter }, messages, offered = tools) {
  const losses = new Losses()
  const request = transformRequest(
    providerAdapters["openai-chat"].parseRequest({ body: { messages, tools: offered } }, losses),
    prompter.rules,
    losses,
  )
  return prompter.prompt(request, request.tools, losses).text
}

const FAMILIES = {
  hermes: /Hermes|Qwen-Qwen3/,
  "qwen3-coder": /^Qwen3/,
  "gpt-oss": /gpt-oss/,
  gemma4: /-gemma-4/,
  llama3: /meta-llama/,
  glm: /^GLM/,
  seed: /Seed-OSS/,
  "deepseek-v4": /DeepSeek-V4/,
  deepseek: /DeepSeek-V|cpp-deepseek/,
  mistral: /mistral/i,
  kimi: /Kimi/,
  minimax: /MiniMax-M/,
}

/** For each number, a turn with that many calls and their results. For 0, an answer and a new question. */
function roundsOf(counts, values = "{}") {
  return counts.flatMap((count, round) => {
    if (count === 0) return [{ role: "assistant", content: `DONE${round}` }, user(`AGAIN${round}`)]
    const ids = Array.from({ length: count }, (_, at) => `call_${round}_${at}`)
    const tool_calls = ids.map((id) => ({
      id,
      type: "function",
      function: { name: `edit_${id}`, arguments: values },
    }))
    return [
      { role: "assistant", content: `SAID${round}`, tool_calls },
      ...ids.map((id) => ({ role: "tool", tool_call_id: id, content: `RESULT_${id}` })),
    ]
  })
}

const CONVERSATIONAL = prompters.filter(({ name }) => !/translategemma/.test(name))
const known = prompters.filter(({ prompter }) => prompter.traits.callFormat)

describe.skipIf(!CORPUS)("real chat templates", () => {
  test.each(CORPUS ? known : [{}])(
    "$name renders awkward arguments that parse back, however they arrive",
    (template) => {
      const { format } = template.prompter
      const whole = render(template, loop)
      const turn = whole.slice(whole.lastIndexOf("ASKED"), whole.lastIndexOf("RESULT"))
      const syntax = { calls: { formats: [format], tools: new Map([["edit_file", parameters]]) } }
      fc.assert(
        fc.property(fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 20 }), (sizes) => {
          const { calls } = parseOutput(format.anchored ? turn.slice(turn.indexOf("{")) : turn, syntax, sizes)
          expect(
            calls.map(([name, json]) => [name, JSON.parse(json)]),
            turn,
          ).toEqual([["edit_file", AWKWARD]])
        }),
        { seed: 1, numRuns: 10, endOnFailure: true },
      )
    },
  )

  test.each([
    ["google-gemma-4-31B-it", "gemma4"],
    ["openai-gpt-oss-120b", "gpt-oss"],
    ["mistralai-Ministral-3-14B-Reasoning-2512", "mistral"],
    ["Qwen3.5-4B", "think"],
    ["deepseek-ai-DeepSeek-V4", "think"],
    ["meta-llama-Llama-3.3-70B-Instruct", undefined],
  ])("%s marks its thinking as %s", (wanted, thinking) => {
    expect(prompters.find(({ name }) => name === wanted).prompter.traits.thinking).toBe(thinking)
  })

  test("at least 55 have a format, each family its own, and the docs list the rest", () => {
    expect(known.length).toBeGreaterThanOrEqual(55)
    for (const [family, names] of Object.entries(FAMILIES)) {
      const members = prompters.filter(({ name }) => names.test(name))
      expect(members.length).toBeGreaterThan(0)
      for (const { name, prompter } of members)
        expect(prompter.traits.callFormat, name).toMatch(new RegExp(`^${family}`))
    }
    const docs = readFileSync(join(ROOT, "docs/tool-calls.md"), "utf8")
    expect(
      prompters.filter((one) => !known.includes(one) && !docs.includes(one.name)).map(({ name }) => name),
    ).toEqual([])
    expect(docs).toContain(`${known.length} of the ${prompters.length}`)
  })

  test.each(CORPUS ? CONVERSATIONAL : [{}])("$name shows an agent's whole conversation", (template) => {
    const twoCalls = {
      role: "assistant",
      content: "SAID",
      tool_calls: ["a", "b"].map((id) => ({ ...call, id })),
    }
    const results = ["a", "b"].map((id) => ({ role: "tool", tool_call_id: id, content: `RESULT_${id}` }))
    const prompt = render(template, [
      ...loop.slice(0, 2),
      twoCalls,
      ...results,
      system("NOTE"),
      { role: "assistant", content: "DONE" },
      user("AGAIN"),
    ])
    expect(prompt).toMatch(/ASKED.*edit_file.*RESULT_a.*RESULT_b.*NOTE.*DONE.*AGAIN/s)
    expect(prompt).toContain("Rules")
    expect(prompt).toContain("Edits.")
  })

  test("every template takes histories in an odd order, and loses none of their text", () => {
    const [rules, asked, called, result] = loop
    const said = (content) => ({ role: "assistant", content })
    const histories = {
      "a system message alone": [rules],
      "a tool loop with no question": [rules, called, result],
      "an answer first": [said("SAID"), asked],
      "a question after a result": [asked, called, result, user("AGAIN")],
      "a note between them": [asked, called, result, system("NOTE"), user("AGAIN")],
      "a call with no result": [asked, called, user("AGAIN")],
      "a result with no call": [asked, result],
      "a note after an answer": [asked, said("SAID"), system("NOTE"), user("AGAIN")],
      "a note before a result": [asked, called, system("NOTE"), result],
      "a result first": [result],
      "an empty answer": [asked, said(""), user("AGAIN")],
      "channel markup": [
        asked,
        said("<|channel|>analysis<|message|>HM<|end|><|channel|>final<|message|>SAID"),
        user("AGAIN"),
      ],
    }
    const faults = CONVERSATIONAL.flatMap((template) =>
      Object.entries(histories).flatMap(([kind, messages]) => {
        const words = messages.flatMap(({ content }) => content?.match(/Rules|[A-Z]{2,}/g) ?? [])
        try {
          const prompt = render(template, messages)
          return words
            .filter((word) => !prompt.includes(word))
            .map((word) => `${template.name}, ${kind}: no ${word}`)
        } catch (error) {
          return `${template.name}, ${kind}: ${error.message}`
        }
      }),
    )
    expect(faults).toEqual([])
  })

  test("every template shows parameters that are named like a schema's keywords", () => {
    const names = ["description", "type", "properties", "required", "nullable", "items", "enum"]
    const properties = Object.fromEntries(
      names.map((name) => [name, { type: "string", description: `ABOUT_${name}` }]),
    )
    const offered = [{ function: { name: "file_issue", parameters: { type: "object", properties } } }]
    const faulty = CONVERSATIONAL.filter((template) => {
      try {
        const prompt = render(template, [user("ASKED")], offered)
        return !names.every((name) => prompt.includes(`ABOUT_${name}`))
      } catch {
        return true
      }
    })
    expect(faulty.map(({ name }) => name)).toEqual([])
  })

  test("every template shows parameters that are unions, references or of no type", () => {
    const about = (name) => ({ type: "string", description: `ABOUT_${name}` })
    const properties = {
      listed: { ...about("listed"), type: ["string", "null"] },
      joined: { anyOf: [about("joined"), { type: "null" }] },
      referred: { $ref: "#/$defs/Word" },
      free: { description: "ABOUT_free" },
      rows: { ...about("rows"), type: "array", items: { type: "object", properties: { cell: {} } } },
    }
    const parameters = { type: "object", properties, $defs: { Word: about("referred") } }
    for (const template of CONVERSATIONAL) {
      const prompt = render(template, [user("ASKED")], [{ function: { name: "find", parameters } }])
      for (const name of Object.keys(properties)) expect(prompt, template.name).toContain(`ABOUT_${name}`)
    }
  })

  test("no template's work grows faster than the conversation", () => {
    const blocks = vi.spyOn(Interpreter.prototype, "renderBlock")
    const workFor = (template, rounds) => {
      blocks.mockClear()
      render(template, [...loop.slice(0, 2), ...roundsOf(rounds)])
      return blocks.mock.calls.length
    }
    // Every round calls a tool, and in the second shape an answer and a new question follow it.
    for (const round of [[1], [1, 0]]) {
      for (const template of CONVERSATIONAL) {
        const [short, long] = [8, 32].map((count) => workFor(template, Array(count).fill(round).flat()))
        expect(long, template.name).toBeLessThanOrEqual(4.2 * short)
      }
    }
    expect(
      workFor(
        prompters.find(({ name }) => /gpt-oss/.test(name)),
        [1],
      ),
    ).toBeGreaterThan(0)
    blocks.mockRestore()
  })

  test.each(CORPUS ? prompters.filter(({ source }) => shortenScans(source) !== source) : [{}])(
    "$name renders the same text with its scans shortened",
    ({ source, compiled }) => {
      const original = new Template(source)
      fuzz(
        fc.array(fc.nat(4), { maxLength: 8 }),
        (rounds) => {
          const messages = [...loop.slice(0, 2), ...roundsOf(rounds, { code: "x" })]
          const variables = { messages, add_generation_prompt: true, bos_token: "<s>", eos_token: "</s>" }
          expect(compiled(variables)).toBe(original.render(variables))
        },
        20,
      )
    },
  )

  test("Qwen3.5 runs a whole tool loop on a hybrid model, with its later turns cached", async () => {
    const template = filesIn("templates").find(({ name }) => name.startsWith("Qwen3.5")).text
    const server = await serve(
      modelsToml({ qwen: await random({ architecture: "lfm2", template, context: 8192 }) }),
    )
    const pick = {
      name: "pick",
      description: "Picks.",
      parameters: {
        type: "object",
        properties: { size: { enum: ["S", "L"] }, n: { type: "integer", maximum: 9, minimum: 0 } },
        required: ["size", "n"],
      },
    }
    const ask = (history, extra) =>
      CLIENTS.anthropic(server.url, {
        model: "qwen",
        stream: true,
        tools: [pick],
        history,
        extra: { system: filler(2000), thinking: { type: "enabled", budget_tokens: 5 }, ...extra },
      })
    const first = await ask(undefined, { tool_choice: { type: "tool", name: "pick" } })
    expect(first).toMatchObject({
      finish: "calls",
      calls: [["pick", { size: expect.stringMatching(/^[SL]$/), n: expect.any(Number) }]],
    })
    const second = await ask(first.history, { tool_choice: { type: "none" }, max_tokens: 20 })
    expect(second.calls).toEqual([])
    expect(second.cached).toBeGreaterThan(first.usage[0] - 20)
    // A new question makes the template drop the loop's thinking, so the prompt diverges where the loop began.
    const third = await ask([...first.history, { role: "assistant", content: "Done." }, user("Again")], {
      max_tokens: 5,
    })
    expect(third.cached).toBeGreaterThan(first.usage[0] - 20)
  })
})
