import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { userOf } from "../clients/assistants.js"
import { joiningTask } from "../clients/joining-task.js"
import { writeTurn } from "../clients/provider-turns.js"
import { Program, scratchFolder } from "../support/processes.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { run, serve } from "../support/server.js"
import { MORE_ASSISTANTS } from "./assistants.js"

// All of these clients speak Chat, which has no field for what these two providers want back.
const SIGNING = ["anthropic", "gemini"]

const provider = await scriptedProvider()
const models = SIGNING.map((name) => `[models."team/${name}"]\nprovider = "${name}"\ncontext = 65536\n`)
const server = await serve(
  `server.small_model = "anthropic/small"\n${providersToml(provider.url)}${models.join("")}[[keys]]\nname = "me"\nkey_env = "KEY"`,
  { env: { KEY: "dummy-key" } },
)
const env = { DRAGOMAN_API_KEY: "dummy-key" }
const flagsFor = (protocol) => ["--url", server.url, "--model", `team/${protocol}`]

describe.each(Object.entries(MORE_ASSISTANTS).filter(([, { read }]) => read))("%s", (client, assistant) => {
  const user = userOf(client, assistant)

  test.each(SIGNING)(
    "reads two files at once and writes a third, with a provider of %s",
    async (protocol) => {
      const { cwd, expectJoined } = joiningTask(provider, protocol, assistant)
      const args = assistant.args("Join the files.")
      const { code, stdout, output } = await user.launch(flagsFor(protocol), args, { cwd, env })
      expect([code, stdout], output).toEqual([0, expect.stringContaining("All is written.")])
      expectJoined()
      expect(readFileSync(user.settingsPath, "utf8")).toBe(assistant.settings[1])
      // Only Crush makes a background request in so short a run.
      if (client === "crush") expect(provider.requests.map(({ body }) => body.model)).toContain("small")
    },
  )
})

test("aider rewrites a file", async () => {
  const { aider } = MORE_ASSISTANTS
  const cwd = scratchFolder()
  writeFileSync(join(cwd, "a.txt"), "old-word\n")
  provider.reply = (response, { text }) =>
    response.end(
      writeTurn("anthropic", { text: `a.txt\n\`\`\`\nnew-${/old-(\w+)/.exec(text)[1]}\n\`\`\`\n` }),
    )
  const args = [...aider.args("Renew it."), "a.txt"]
  const { code, output } = await userOf("aider", aider).launch(flagsFor("anthropic"), args, { cwd, env })
  expect([code, readFileSync(join(cwd, "a.txt"), "utf8")], output).toEqual([0, "new-word\n"])
})

test("Continue loads the printed settings as its configuration", async () => {
  const { stdout } = await run(["launch", "continue", "--print", ...flagsFor("gemini")], { env })
  const settings = [".continue/config.yaml", stdout.replaceAll("YOUR_KEY", "dummy-key")]
  const user = userOf("continue", { ...MORE_ASSISTANTS.continue, settings })
  provider.reply = (response) => response.end(writeTurn("gemini", { text: "It loads." }))
  const program = new Program("cn", ["-p", "Hello"], user.env, scratchFolder())
  program.child.stdin.end()
  expect([await program.exited, program.output]).toEqual([0, expect.stringContaining("It loads.")])
})
