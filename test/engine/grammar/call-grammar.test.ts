import { Validator } from "@cfworker/json-schema"
import { describe, expect, test } from "vitest"
import { Losses } from "../../../adapters/internal/losses.js"
import { providerAdapters } from "../../../adapters/registry.js"
import { RequestGrammar } from "../../../src/engine/grammar/request-grammar.js"
import { NativeGrammar } from "../../../src/engine/llama/grammar.js"
import { writeCalls } from "../../../src/engine/prompt/write-calls.js"
import { CALL_FORMAT_NAMES, CALL_FORMATS } from "../../../src/output/formats.js"
import { matchAt, pattern } from "../../../src/output/pattern.js"
import { openingsOf } from "../../../src/output/read-calls.js"
import { CORPUS, exchanges } from "../../corpus/recorded.js"
import { random, user } from "../../support/engine.js"
import { loadInProcess } from "../../support/in-process.js"
import { TOOLS_TEMPLATE } from "../../support/models.js"
import { PROTOCOLS } from "../../support/provider.js"
import { object, toolSchemas } from "../../support/schemas.js"
import { accepts } from "./accepts.js"

const { model, generator } = await loadInProcess(await random({ template: TOOLS_TEMPLATE }))

// Every string is bounded, since a random model would not spell a closing tag by chance.
const PARAMETERS = toolSchemas({ type: "string", pattern: "^[a-z ]{0,5}$" })

function grammarFor(name, schemas) {
  const request = { tools: [], settings: {}, toolChoice: { type: "required" } }
  return new RequestGrammar(
    request,
    { calls: { format: CALL_FORMATS[name], tools: new Map(schemas) }, mayThink: false },
    new Losses(),
  )
}

describe.each(CALL_FORMAT_NAMES)("the format %s", (name) => {
  test("constrains a random model to valid calls", async () => {
    const ask = await generator({ tool_format: name, parallel: 4 })
    const tools = Object.entries(PARAMETERS).map(([tool, parameters]) => ({
      function: { name: tool, parameters },
    }))
    const { choices } = await ask({
      messages: [user("Go")],
      tools,
      tool_choice: "required",
      reasoning_effort: "none",
      n: 4,
      seed: 3,
    })
    for (const { parts, finish } of choices) {
      expect(finish.reason).toBe("tool-calls")
      for (const part of parts)
        expect(
          new Validator(PARAMETERS[part.name]).validate(JSON.parse(part.arguments)).errors,
          part.arguments,
        ).toEqual([])
    }
  })

  test("accepts a call as its models write it, at whichever character the grammar starts", () => {
    const format = CALL_FORMATS[name]
    const schema = object({ text: { type: "string" }, list: { type: "array" }, count: { type: "number" } }, [
      "text",
    ])
    const call = (values) => writeCalls([{ id: "7", name: "edit_file", arguments: values }], format)
    const written = call({ count: -1.5, text: '  <b>"é"</b>\n<', list: [{ a: null }] })
    const grammar = grammarFor(name, [
      ["edit_file", schema],
      ["edit", object({})],
    ])
    expect(accepts(grammar.forAnswer(true), written)).toBe(true)
    expect(accepts(grammar.forAnswer(true), call({ count: 1 }))).toBe(false)
    for (let cut = 1; cut <= written.lastIndexOf("edit_file") + "edit_f".length; cut++) {
      const start = written.slice(0, cut)
      const openings = openingsOf(format)
        .map((source) => matchAt(pattern(source), start, 0, false))
        .filter(Boolean)
      expect(
        accepts(grammar.forRestOfCalls(openings, /\s$/.test(start)), written.slice(cut)),
        `after ${JSON.stringify(start)}`,
      ).toBe(true)
    }
  })
})

test.each([
  ["qwen3-coder", "<tool_call>\n<function=f>\n<parameter=on>\nTrue\n</parameter>\n</function>\n</tool_call>"],
  [
    "cohere",
    '<|START_ACTION|>[\n    {"tool_call_id": "0", "tool_name": "f", "parameters": {"on": true}}\n]<|END_ACTION|>',
  ],
])("the format %s accepts a call as its templates print one", (name, written) => {
  const grammar = grammarFor(name, [["f", object({ on: { type: "boolean" } })]])
  expect(accepts(grammar.forAnswer(true), written)).toBe(true)
})

test.skipIf(!CORPUS)("every tool schema in the recorded traffic compiles, in each style of arguments", () => {
  const schemas = new Map()
  for (const protocol of PROTOCOLS) {
    for (const { request } of exchanges(protocol).filter(
      ({ request }) => request && !/memories/.test(request.path),
    )) {
      const { tools, format } = providerAdapters[protocol].parseRequest(request, new Losses())
      for (const schema of [...tools.map((tool) => tool.parameters), format?.schema].filter(Boolean))
        schemas.set(JSON.stringify(schema), schema)
    }
  }
  expect(schemas.size).toBeGreaterThan(50)
  for (const [text, schema] of schemas) {
    for (const name of ["hermes", "qwen3-coder", "gemma4"]) {
      expect(
        () =>
          new NativeGrammar(
            model.native.tokenizer,
            grammarFor(name, [["tool", schema]]).forAnswer(true),
          ).dispose(),
        `${name}: ${text}`,
      ).not.toThrow()
    }
  }
})
