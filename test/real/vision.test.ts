import { readlinkSync, realpathSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { ASSISTANTS, userOf } from "../clients/assistants.js"
import { writeTurn } from "../clients/provider-turns.js"
import { CLIENTS } from "../support/clients.js"
import { greedy, user } from "../support/engine.js"
import { drawing, showing } from "../support/pictures.js"
import { familyOf, PEERS, scratchFolder } from "../support/processes.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { withPulledLibraries } from "../support/pulled.js"
import { serve } from "../support/server.js"

const SEER = `[models.seer]
gguf = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
`
const home = withPulledLibraries()
symlinkSync(join(PEERS, "home/models"), join(home, "models"))
let server = await serve(SEER, { home })

/**
 * The model cuts a picture into tiles, each of which takes seconds. A wide picture has 5, and a square one 17.
 * One tile is the whole picture squeezed square, so a square in a wide picture would be called a rectangle.
 */
const wide = (subject) => drawing(subject, 800, 200)

test.each([
  ["openai-chat", "red circle", { temperature: 0, max_tokens: 16 }],
  ["anthropic", "red triangle", { temperature: 0, max_tokens: 16 }],
  ["gemini", "green triangle", { temperature: 0, maxOutputTokens: 16 }],
  ["ollama", "blue circle", { options: { temperature: 0, num_predict: 16 } }],
])("through the SDK of %s, SmolVLM describes a %s", async (protocol, subject, extra) => {
  const history = showing(protocol, wide(subject), "Describe this image.")
  expect((await CLIENTS[protocol](server.url, { model: "seer", history, extra })).text).toContain(subject)
})

test("no llama-server runs, and a second question does not encode the image again, also after a restart", async () => {
  const opening = showing("openai-chat", wide("blue triangle"), "Describe this image.")
  const ask = (messages) => greedy(server, { messages, ignore_eos: false, max_tokens: 16 })
  const first = await ask(opening)
  const followUp = (question) => ask([...opening, { role: "assistant", content: first.text }, user(question)])
  const colour = await followUp("What colour is it?")
  const programs = familyOf(server.program.child.pid).map((id) => readlinkSync(`/proc/${id}/exe`))
  expect(new Set(programs)).toEqual(new Set([realpathSync(process.execPath)]))
  await server.program.stop()
  server = await serve(SEER, { home })
  const shape = await followUp("What shape is it?")
  expect([colour.text, shape.text]).toEqual([
    expect.stringMatching(/blue/i),
    expect.stringMatching(/triangle/i),
  ])
  expect(Math.min(colour.cached, shape.cached)).toBeGreaterThanOrEqual(first.prompt)
})

test("a PNG that Claude Code reads reaches the model", async () => {
  const cwd = scratchFolder()
  const path = join(cwd, "picture.png")
  writeFileSync(path, wide("green circle"))
  // SmolVLM cannot call tools, so a scripted provider asks for the file, and a route takes the result to SmolVLM.
  const provider = await scriptedProvider()
  const reading = writeTurn("openai-chat", { calls: [ASSISTANTS.claude.read(path)] })
  provider.reply = (response) => response.end(reading)
  // Nor has it ever seen a tool's result. A grammar keeps it to the question, and leaves it 15 answers.
  const grammar = `root ::= " A " ("red" | "green" | "blue" | "yellow" | "black") " " ("circle" | "square" | "triangle")`
  const edited = await server.edit(`${SEER}overrides = { temperature = 0, grammar = '${grammar}' }
[models.coder]
provider = "openai-chat"
route = { images = "seer" }
${providersToml(provider.url)}`)
  expect(edited).toMatch(/^Applied/)
  // Claude Code's own prompt and tools would not fit this model's 8,192 tokens.
  const brief = ["--tools", "Read", "--system-prompt", "Describe images."]
  const { code, stdout, output } = await userOf("claude").launch(
    ["--url", server.url, "--model", "coder"],
    [...ASSISTANTS.claude.args("What is in picture.png?"), ...brief],
    { cwd },
  )
  expect([code, stdout.trim()], output).toEqual([0, "A green circle"])
})
