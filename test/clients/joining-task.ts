import { randomUUID } from "node:crypto"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "vitest"
import { scratchFolder } from "../support/processes.js"
import { writeTurn } from "./provider-turns.js"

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
function nextTurn({ read, write }, folder, text) {
  const words = [...new Set(text.match(/word-[\da-f]{8}/g))].sort()
  if (text.includes("joined:")) return { text: "All is written." }
  if (words.length > 0)
    return { ...WRITING, calls: [write(join(folder, "both.txt"), `joined: ${words.join(" ")}`)] }
  return { ...READING, text: "Reading.", calls: ["a.txt", "b.txt"].map((name) => read(join(folder, name))) }
}

/**
 * Puts two files in a folder, and has the provider play that model. `tools` spells the client's calls. A
 * request without tools, or for Anthropic's model `small`, is background work.
 */
export function joiningTask(provider, protocol, tools, cwd = scratchFolder()) {
  const words = ["a.txt", "b.txt"].map((name) => {
    const word = `word-${randomUUID().slice(0, 8)}`
    writeFileSync(join(cwd, name), `${word}\n`)
    return word
  })
  const turns = []
  provider.requests.length = 0
  provider.reply = (response, { body, text }) => {
    if (!body.tools || body.model === "small")
      return response.end(
        writeTurn(body.model === "small" ? "anthropic" : protocol, { text: "A background request" }),
      )
    turns.push(text)
    response.end(writeTurn(protocol, nextTurn(tools, cwd, text)))
  }

  /** The file is right, it took three turns, and the provider got its thinking back. */
  function expectJoined() {
    expect(readFileSync(join(cwd, "both.txt"), "utf8").trim()).toBe(`joined: ${words.sort().join(" ")}`)
    expect(turns).toHaveLength(3)
    for (const turn of [READING, WRITING]) expect(turns[2]).toContain(RETURNED_THINKING[protocol](turn))
  }
  return { cwd, expectJoined }
}
