import { randomUUID } from "node:crypto"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { scratchFolder } from "../support/processes.js"
import { PROTOCOLS, providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { ASSISTANTS, userOf } from "./assistants.js"
import { writeTurn } from "./provider-turns.js"

const provider = await scriptedProvider()
// These names test two things: clients change their requests if a name holds a vendor's, and must accept a slash.
const models = PROTOCOLS.map((name) => `[models."team/${name}"]\nprovider = "${name}"\ncontext = 65536\n`)
const server = await serve(
  `${providersToml(provider.url)}${models.join("")}[[keys]]\nname = "me"\nkey_env = "KEY"`,
  { env: { KEY: "dummy-key" } },
)

/** How an earlier turn's thinking must appear in the request to a provider of each protocol. */
const RETURNED_THINKING = {
  "openai-chat": ({ thinking }) => `"reasoning_content":"${thinking}"`,
  "openai-responses": ({ seal }) => `"encrypted_content":"${seal}"`,
  anthropic: ({ thinking, seal }) => `"thinking":"${thinking}","signature":"${seal}"`,
  gemini: ({ seal }) => `"thoughtSignature":"${seal}"`,
  ollama: ({ thinking }) => `"thinking":"${thinking}"`,
}

const READING = { thinking: "Both files at once.", seal: "c2VhbE9uZQ==" }
const WRITING = { thinking: "Now to join them.", seal: "c2VhbFR3bw==" }

/** A model that reads two files and writes what they hold into a third. It knows only what the request tells it. */
function nextTurn({ read, write }, folder, { body, text }) {
  if (!body.tools) return { text: "A background request" }
  const words = [...new Set(text.match(/word-[\da-f]{8}/g))].sort()
  if (text.includes("joined:")) return { text: "All is written." }
  if (words.length > 0)
    return { ...WRITING, calls: [write(join(folder, "both.txt"), `joined: ${words.join(" ")}`)] }
  return { ...READING, text: "Reading.", calls: ["a.txt", "b.txt"].map((name) => read(join(folder, name))) }
}

describe.each(Object.keys(ASSISTANTS))("%s", (client) => {
  const assistant = ASSISTANTS[client]
  const user = userOf(client)

  test.each(PROTOCOLS.filter((protocol) => protocol !== assistant.protocol))(
    "reads two files at once and writes a third, with a provider of %s",
    async (protocol) => {
      const cwd = scratchFolder()
      const words = ["a.txt", "b.txt"].map((name) => {
        const word = `word-${randomUUID().slice(0, 8)}`
        writeFileSync(join(cwd, name), `${word}\n`)
        return word
      })
      provider.requests.length = 0
      provider.reply = (response, request) =>
        response.end(writeTurn(protocol, nextTurn(assistant, cwd, request)))

      const { code, stdout, output } = await user.launch(
        ["--url", server.url, "--model", `team/${protocol}`],
        assistant.args("Join the two files."),
        { cwd, env: { DRAGOMAN_API_KEY: "dummy-key" } },
      )

      expect([code, stdout], output).toEqual([0, expect.stringContaining("All is written.")])
      expect(readFileSync(join(cwd, "both.txt"), "utf8").trim()).toBe(`joined: ${words.sort().join(" ")}`)
      const turns = provider.requests.filter(({ body }) => body.tools)
      expect(turns).toHaveLength(3)
      for (const turn of [READING, WRITING])
        expect(turns[2].text).toContain(RETURNED_THINKING[protocol](turn))
      expect(readFileSync(user.settingsPath, "utf8")).toBe(assistant.settings[1])
    },
  )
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
  expect(server.program.output).toMatch(/web_search\w*","action":"dropped"/)
  expect(provider.last.text).toContain("Web search is unavailable")
})
