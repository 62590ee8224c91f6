import { readFileSync } from "node:fs"
import { describe, expect, test } from "vitest"
import { scratchFolder } from "../support/processes.js"
import { PROTOCOLS, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { ASSISTANTS, userOf } from "./assistants.js"
import { joiningTask } from "./joining-task.js"
import { writeTurn } from "./provider-turns.js"

const provider = await scriptedProvider()
/** For each protocol: a preset, and a model whose refusals the provider knows. */
const TARGETS = {
  "openai-chat": ["deepseek", "deepseek-v4-flash"],
  "openai-responses": ["openai", "gpt-5-mini"],
  anthropic: ["anthropic", "claude-sonnet-5"],
  gemini: ["google", "gemini-3.1-pro-preview"],
  ollama: ["ollama", "qwen3"],
}
// The models' names test two things: clients change their requests if a name holds a vendor's, and must accept a slash.
const tables = Object.entries(TARGETS).map(
  ([name, [preset, model]]) => `
    [providers.${name}]\npreset = "${preset}"\napi_key_env = "KEY"\nretries = 0
    base_url = "${provider.url}${name.startsWith("openai") ? "/v1" : ""}"
    [models."team/${name}"]\nprovider = "${name}"\nmodel = "${model}"\ncontext = 65536\n`,
)
const env = { KEY: "dummy-key" }
const server = await serve(`${tables.join("")}[[keys]]\nname = "me"\nkey_env = "KEY"`, { env })

describe.each(Object.keys(ASSISTANTS))("%s", (client) => {
  const assistant = ASSISTANTS[client]
  const user = userOf(client)

  test.each(PROTOCOLS.filter((protocol) => protocol !== assistant.protocol))(
    "reads two files at once and writes a third, with a provider of %s",
    async (protocol) => {
      const { cwd, expectJoined } = joiningTask(provider, protocol, assistant)

      const { code, stdout, output } = await user.launch(
        ["--url", server.url, "--model", `team/${protocol}`],
        assistant.args("Join the two files."),
        { cwd, env: { DRAGOMAN_API_KEY: "dummy-key" } },
      )

      expect([code, stdout], output).toEqual([0, expect.stringContaining("All is written.")])
      expectJoined()
      expect(provider.requests.flatMap(({ refusal }) => refusal ?? [])).toEqual([])
      expect(readFileSync(user.settingsPath, "utf8")).toBe(assistant.settings[1])
    },
  )
})

test("Copilot CLI answers from a server that needs no key", async () => {
  const keyless = await serve(tables.join(""), { env })
  provider.reply = (response) => response.end(writeTurn("gemini", { text: "No key needed." }))
  const flags = ["--url", keyless.url, "--model", "team/gemini"]
  const { stdout, output } = await userOf("copilot").launch(flags, ["-p", "Hello"], { cwd: scratchFolder() })
  expect(stdout, output).toContain("No key needed.")
})

test("Claude Code finds a deferred tool and uses it, though the provider has no web search", async () => {
  const turns = [
    { calls: [["ToolSearch", { query: "select:WebSearch" }]] },
    { calls: [["WebSearch", { query: "the weather" }]] },
    { text: "No news." },
  ]
  provider.requests.length = 0
  provider.reply = (response) => response.end(writeTurn("openai-chat", turns.shift()))
  const { stdout } = await userOf("claude").launch(
    ["--url", server.url, "--model", "team/openai-chat"],
    ["-p", "Look it up.", "--allowedTools", "WebSearch"],
    { cwd: scratchFolder(), env: { DRAGOMAN_API_KEY: "dummy-key" } },
  )
  const [before, after] = provider.requests.map(({ body }) => body.tools?.map((tool) => tool.function.name))
  expect([stdout.trim(), after]).toEqual(["No news.", [...before, "WebSearch"]])
  await expect.poll(() => server.program.output).toMatch(/"status":400.*web_search/)
  expect(provider.last.text).toContain("has no [search] table")
})
