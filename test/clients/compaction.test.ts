import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { filler } from "../support/engine.js"
import { scratchFolder } from "../support/processes.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { ASSISTANTS, userOf } from "./assistants.js"
import { writeTurn } from "./provider-turns.js"

// Without the settings from `launch`, each client would assume a far larger window than this model has.

const WINDOW = 65_536
const provider = await scriptedProvider()
const server = await serve(
  `${providersToml(provider.url)}[models.small]\nprovider = "anthropic"\ncontext = ${WINDOW}`,
)

const SUMMARY = "Nothing much has happened."
const DONE = "Done, from a shorter history."
const error = {
  type: "invalid_request_error",
  message: `prompt is too long: ${WINDOW + 500} tokens > ${WINDOW} maximum`,
}

/**
 * Runs a client against a scripted model that takes one turn for each of `steps`. For a number, the model reads
 * a file and reports a prompt of that many tokens. It writes a summary when the client asks for one, and answers
 * DONE only once a request holds that summary.
 */
function conversation(client) {
  const { read, args } = ASSISTANTS[client]
  const [user, cwd] = [userOf(client), scratchFolder()]
  let files = 0

  function turn(step) {
    if (typeof step === "string") return writeTurn("anthropic", { text: step })
    const path = join(cwd, `${++files}.txt`)
    writeFileSync(path, filler(1500, `file${files}`))
    return writeTurn("anthropic", { calls: [read(path)], tokens: step })
  }

  return async (steps, argv = args("Read on.")) => {
    provider.reply = (response, { body, text }) => {
      const asksForSummary = files > 0 && /summar|snapshot/i.test(JSON.stringify(body.messages.at(-1)))
      if (body.tools && text.includes(SUMMARY)) return response.end(turn(DONE))
      if (asksForSummary || !body.tools) return response.end(turn(asksForSummary ? SUMMARY : "A title"))
      const step = steps.shift() ?? "I was never asked for a summary."
      if (step === error) return response.writeHead(400).end(JSON.stringify({ type: "error", error }))
      response.end(turn(step))
    }
    return (await user.launch(["--url", server.url], argv, { cwd })).output
  }
}

const SMALL_PROMPTS = [12_000, 13_000, 14_000]
// Copilot CLI goes on working while its summary is written.
const FULL_WINDOW = [WINDOW - 2000, ...SMALL_PROMPTS]

describe("as the window fills", () => {
  test.each(["claude", "codex", "opencode", "copilot"])("%s compacts its history", async (client) => {
    expect(await conversation(client)([...SMALL_PROMPTS, ...FULL_WINDOW])).toContain(DONE)
  })

  test("gemini compacts the turns before the current one", async () => {
    const ask = conversation("gemini")
    expect(await ask([...SMALL_PROMPTS, ...SMALL_PROMPTS, "So far."])).toContain("So far.")
    expect(await ask([...FULL_WINDOW], ["--resume", "latest", "-p", "Go on."])).toContain(DONE)
  })
})

describe("when a prompt is refused as too long", () => {
  test.each(["claude", "opencode"])("%s compacts its history", async (client) => {
    expect(await conversation(client)([...SMALL_PROMPTS, error])).toContain(DONE)
  })

  test("codex recognises the error as a context overflow", async () => {
    expect(await conversation("codex")([error])).toContain("ran out of room")
  })
})
