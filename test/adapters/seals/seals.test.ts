import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { Losses } from "../../../adapters/internal/losses.js"
import { providerAdapters } from "../../../adapters/registry.js"
import { openCall } from "../../../adapters/seals/call-capsule.js"
import { openCapsule } from "../../../adapters/seals/capsule.js"
import { fold } from "../../../adapters/stream/fold.js"
import { PROTOCOLS } from "../../support/provider.js"
import { check, chunksOf, steps, unaryOf } from "../random-replies.js"

/** A unary reply as the history that its client sends next. */
const ECHO = {
  "openai-chat": ({ choices: [{ message }] }) => ({ messages: [message] }),
  "openai-responses": ({ output }) => ({ input: [{ role: "user", content: "Hi" }, ...output] }),
  anthropic: ({ content }) => ({ messages: [{ role: "assistant", content }] }),
  gemini: ({ candidates: [{ content }] }) => ({ contents: [content] }),
  ollama: ({ message }) => ({ messages: [message] }),
}

/** No block may follow an Anthropic reply's last text, so the seals from there on have no place. */
function withoutFinalSeals(parts) {
  const last = parts.findLastIndex(
    ({ type, text, seal }) => type === "tool-call" || text || (type === "reasoning" && seal),
  )
  return parts.map((part, at) => (at >= last && part.type === "text" ? { ...part, seal: undefined } : part))
}

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("brings seals back byte for byte, on the parts that they were issued for", () => {
    // Chat and Ollama keep what a tool loop needs: the seals of calls, and of the thinking before them.
    const onlyLoops = protocol === "openai-chat" || protocol === "ollama"
    const sealsIn = (parts) =>
      parts
        .slice(0, onlyLoops ? parts.findLastIndex(({ type }) => type === "tool-call") + 1 : undefined)
        .filter(({ seal, type }) => seal && !(onlyLoops && type === "text"))
        .map(({ type, seal: { issuer, kind, data }, text, arguments: json }) => [
          type,
          issuer,
          kind,
          data,
          type === "text" ? "" : (text ?? json),
        ])
    check(
      fc.property(steps, (script) => {
        const chunks = chunksOf(script)
        const { parts } = fold(chunks).choices[0]
        const history = JSON.parse(JSON.stringify(ECHO[protocol](unaryOf(protocol, chunks))))
        const { messages } = providerAdapters[protocol].parseRequest({ body: history }, new Losses())
        expect(sealsIn(messages.at(-1).parts).filter(([, , , data]) => data)).toEqual(
          sealsIn(protocol === "anthropic" ? withoutFinalSeals(parts) : parts),
        )
      }),
      400,
    )
  })
})

test("a capsule of format 1 opens, as clients hold it, and a damaged one is never taken for a seal", () => {
  const contents = {
    before: [{ text: "é?>>", seal: { issuer: "anthropic", kind: "signature", data: "abc" } }],
  }
  const packed = `DGM1${Buffer.from(JSON.stringify(contents)).toString("base64")}`
  expect(
    openCapsule(
      "DGM1eyJzZWFsIjp7Imlzc3VlciI6Imdvb2dsZSIsImtpbmQiOiJ0aG91Z2h0IiwiZGF0YSI6IngifSwib24iOiJjYWxsIn0=",
    ),
  ).toEqual({
    seal: { issuer: "google", kind: "thought", data: "x" },
    on: "call",
  })
  expect(openCapsule(Buffer.from(packed, "base64").toString("base64url"))).toEqual(contents)
  expect(openCall(`toolu_1__${packed}`, undefined)).toEqual(contents)
  expect(openCapsule(packed.slice(0, 30))).toEqual({})
})
