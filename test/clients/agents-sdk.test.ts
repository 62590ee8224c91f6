import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { modelsToml, scripted } from "../support/engine.js"
import { ANSWER, answerAny, BACKENDS, KEYS, serveBackends } from "../support/held.js"
import { TOOLS_TEMPLATE } from "../support/models.js"
import { Program, ROOT } from "../support/processes.js"
import { writeTurn } from "./provider-turns.js"

const LIST = ["shell", { commands: ["ls"] }]
const call = ["<tool_call>", '\n{"name": "shell", "arguments": ', '{"commands": ["ls"]}}\n', "</tool_call>"]
const caller = await scripted(call, { template: TOOLS_TEMPLATE })
const { server, provider, received } = await serveBackends({
  toml: modelsToml({ caller }, "context = 16384"),
})

/** A provider's model makes this call, and then answers. The engine's two models do one each. */
async function runApp(model, mode, firstCall) {
  provider.reply = (response) => {
    provider.reply = answerAny
    response.end(writeTurn(model === "chat" ? "openai-chat" : "anthropic", { calls: [firstCall] }))
  }
  const args = [join(ROOT, ".peers/clients"), model === "local" ? "caller" : model, model, mode]
  const app = new Program(process.execPath, [join(import.meta.dirname, "agents-sdk-app.mjs"), ...args], {
    OPENAI_BASE_URL: `${server.url}/v1`,
    OPENAI_API_KEY: KEYS.mine,
    OPENAI_AGENTS_DISABLE_TRACING: "1",
  })
  expect(await app.exited, app.output).toBe(0)
  return JSON.parse(app.output.trim().split("\n").at(-1))
}

describe.each(["whole", "stream"])("OpenAI's Agents SDK, %s", (mode) => {
  test.each(BACKENDS)("runs a shell and keeps its session in a conversation, on %s", async (model) => {
    expect(await runApp(model, mode, LIST)).toEqual({
      answers: [ANSWER, ANSWER],
      actions: [["ls"]],
      types: ["message", "shell_call", "shell_call_output", "message", "message", "message"],
    })
    expect(await received(model)).toMatch(/I am Ada.*ls.*tide\.txt.*Noted.*What is my name\?/s)
  })

  test("applies a patch", async () => {
    const { actions } = await runApp("chat", mode, ["apply_patch", { type: "delete_file", path: "a.txt" }])
    expect(actions).toEqual([["delete_file", "a.txt"]])
    expect(await received("chat")).toMatch(/delete_file.*The patch was applied/s)
  })
})
