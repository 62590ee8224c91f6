import { expect, onTestFinished, test } from "vitest"
import { drawing, imageBlock } from "../support/pictures.js"
import { scratchFolder } from "../support/processes.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"
import { dragoman, serve } from "../support/server.js"
import { userOf } from "./assistants.js"

const provider = await scriptedProvider()
provider.reply = chatAnswer("I cannot see it.")
const server = await serve(`
  [providers.p]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"
  [models.blind]\nprovider = "p"\nmodel = "m"\ncontext = 65536\nquirks = { vision = false }`)

test("Claude Code goes on after a pasted image is refused, and the model is told of the image", async () => {
  const { env } = userOf("claude")
  const streams = ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
  const program = dragoman(["launch", "claude", "--url", server.url, "--model", "blind", "--", ...streams], {
    home: env.DRAGOMAN_HOME,
    env,
    cwd: scratchFolder(),
  })
  onTestFinished(() => program.stop("SIGTERM"))
  const content = [imageBlock(drawing("red square")), { type: "text", text: "What is this?" }]
  program.child.stdout.resume()
  program.child.stdin.end(`${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`)

  expect(await program.exited, program.output).toBe(0)
  await expect.poll(() => server.program.output).toContain("Could not process image")
  expect(provider.last.text).toContain("What is this?")
  expect(provider.last.text).toMatch(/image[^"]{0,80}(removed|could not be processed)/i)
})
