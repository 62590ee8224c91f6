import { expect, test } from "vitest"
import { CLI } from "../support/processes.js"
import { chatAnswer, heldStream, providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { openTerminal } from "./terminal.js"

const provider = await scriptedProvider()
const server = await serve(providersToml(provider.url))

test("dragoman run streams a chat in a terminal, where Ctrl-C ends only the answer", async () => {
  const terminal = openTerminal([process.execPath, CLI, "run", "openai-chat/any", "--url", server.url])
  const history = () => provider.last.body.messages.map(({ content }) => content)
  async function say(typed, answer) {
    provider.reply = (response) => response.end(chatAnswer(answer))
    terminal.type(`${typed}\r`)
    await terminal.shows(`${answer}\n>>>`)
  }
  await terminal.shows(">>>")
  await say("Hello", "Welcome")

  heldStream(provider)
  terminal.type("Never mind\r")
  await terminal.shows("Begun")
  terminal.press("C-c")
  await terminal.shows("Begun\n>>>")

  await say('"""Two\rlines"""', "Noted")
  expect(history()).toEqual(["Hello", "Welcome", "Two\nlines"])
  await say("/clear\rAgain", "Afresh")
  expect(history()).toEqual(["Again"])
  terminal.press("C-d")
  await terminal.shows("Pane is dead (status 0")
})
