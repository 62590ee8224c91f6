import { describe, expect, test } from "vitest"
import { Losses } from "../../../adapters/internal/losses.js"
import { providerAdapters } from "../../../adapters/registry.js"
import { emulateTools } from "../../../adapters/vendor-tools/stand-ins.js"
import { RequestGrammar } from "../../../src/engine/grammar/request-grammar.js"
import { writeCalls } from "../../../src/engine/prompt/write-calls.js"
import { CALL_FORMAT_NAMES, CALL_FORMATS } from "../../../src/output/formats.js"
import { requestText } from "../../adapters/numbers/wire.js"
import { ANTHROPIC_CALLS, RESPONSES_CALLS } from "../../adapters/vendor-tools/examples.js"
import { anthropic, openai } from "../../support/clients.js"
import { modelsToml, scripted, user } from "../../support/engine.js"
import { TOOLS_TEMPLATE } from "../../support/models.js"
import { serve } from "../../support/server.js"
import { accepts } from "../grammar/accepts.js"

const ID = "1234567890123456789"

const calling = (name, args) =>
  scripted(["<tool_call>", `\n{"name": "${name}", "arguments": ${args}}\n`, "</tool_call>"], {
    template: TOOLS_TEMPLATE,
  })

const [shell] = RESPONSES_CALLS
const server = await serve(
  modelsToml(
    {
      bash: await calling("bash", '{"command": "ls"}'),
      shell: await calling("shell", JSON.stringify(shell.values)),
      patch: await calling("apply_patch", '{"type": "create_file", "path": "a"}'),
      exact: await calling("f", `{"id": ${ID}}`),
    },
    "context = 4096",
  ),
)

async function lastPrompt() {
  const [latest] = (await server.json("/inspector/overview")).body.requests
  return (await server.json(`/inspector/requests/${latest.id}`)).body.sent.text
}

describe("a local model", () => {
  test("cannot leave out what a command needs", async () => {
    const request = { model: "patch", tools: [{ type: "apply_patch" }], input: "Go", max_output_tokens: 8 }
    // The script would end the call after its path. The grammar makes it go on to the diff, until the limit.
    expect(await openai(server.url).responses.create(request)).toMatchObject({
      status: "incomplete",
      output: [],
    })
  })

  test("runs Anthropic's bash", async () => {
    const { messages } = anthropic(server.url)
    const request = {
      model: "bash",
      tools: [{ type: "bash_20250124", name: "bash" }],
      messages: [user("Go")],
    }
    const { content, usage } = await messages.stream({ ...request, max_tokens: 50 }).finalMessage()
    expect(content).toMatchObject([{ type: "tool_use", name: "bash", input: { command: "ls" } }])
    expect((await messages.countTokens(request)).input_tokens).toBe(usage.input_tokens)

    const result = { type: "tool_result", tool_use_id: content[0].id, content: "a.txt" }
    const loop = [user("Go"), { role: "assistant", content }, user([result])]
    const second = await messages.create({ ...request, max_tokens: 50, messages: loop })
    expect(await lastPrompt()).toMatch(/in a bash session.*"command": "ls".*a\.txt/s)
    expect(second.usage.cache_read_input_tokens).toBeGreaterThanOrEqual(usage.input_tokens)
  })

  test("runs OpenAI's shell", async () => {
    const { responses } = openai(server.url)
    const request = { model: "shell", tools: [shell.tool], tool_choice: shell.tool }
    const { id, output } = await responses.stream({ ...request, input: "Go" }).finalResponse()
    expect(output).toMatchObject([shell.item])
    const input = [{ ...shell.output, call_id: output[0].call_id }]
    await responses.create({ ...request, previous_response_id: id, input })
    expect(await lastPrompt()).toMatch(/Runs shell commands.*"sleep 9".*Exit code: 2.*Timed out/s)
  })

  test("reads every digit of a history and a schema, and is held to that schema's constant", async () => {
    const numbers = "0.1234567890123456789012, 1e400, 1.0, -0"
    const turn = { args: `{"all":[${numbers}]}`, result: '{"id":98765432109876543210}', constant: ID }
    const body = requestText("anthropic", turn, "exact")
    const reply = await fetch(`${server.url}/v1/messages`, { method: "POST", body })
    expect(await reply.text()).toContain(`"input":{"id":${ID}}`)
    const prompt = await lastPrompt()
    for (const text of [`"const": ${ID}`, `[${numbers}]`, turn.result]) expect(prompt).toContain(text)
  })
})

/** Whether the grammar of a request with this tool lets a model of this format write the call. */
function allows(formatName, protocol, tool, name, values) {
  const body = { tools: [tool], messages: [user("Go")], input: "Go" }
  const { tools } = emulateTools(providerAdapters[protocol].parseRequest({ body }, new Losses())).request
  const format = CALL_FORMATS[formatName]
  const calls = { format, tools: new Map(tools.map((one) => [one.name, one.enforced ?? one.parameters])) }
  const losses = new Losses()
  const request = { tools: [], settings: {}, toolChoice: { type: "required" } }
  const grammar = new RequestGrammar(request, { calls, mayThink: false }, losses)
  const gbnf = grammar.forAnswer(true)
  expect(losses.list()).toEqual([])
  return accepts(gbnf, writeCalls([{ id: "abcdefghi", name, arguments: values }], format))
}

test.each(CALL_FORMAT_NAMES)(
  "the grammar of %s allows each tool's calls, and wants what a command needs",
  (format) => {
    for (const { tool, name, input } of ANTHROPIC_CALLS)
      expect(allows(format, "anthropic", tool, name, input), tool.type).toBe(true)
    for (const { tool, name, values } of RESPONSES_CALLS)
      expect(allows(format, "openai-responses", tool, name, values), tool.type).toBe(true)
    const withoutDiff = { type: "create_file", path: "a" }
    expect(allows(format, "openai-responses", { type: "apply_patch" }, "apply_patch", withoutDiff)).toBe(
      false,
    )
  },
)
