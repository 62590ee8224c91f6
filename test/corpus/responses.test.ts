import { describe, expect, test } from "vitest"
import { CLIENTS } from "../support/clients.js"
import { PROTOCOLS, providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { BREAK, expectedOf } from "./oracle.js"
import { CORPUS, exchanges } from "./recorded.js"

const provider = await scriptedProvider()
// Without a corpus every test is skipped, and no hook would run to stop a server.
const server = CORPUS && (await serve(providersToml(provider.url)))

const carriesObjects = (client) => !client.startsWith("openai")

/** The expected reply, without what this client's protocol cannot express. */
function asSeenBy(client, upstream, stream, expected) {
  const joinsTexts = !["anthropic", "openai-responses", upstream].includes(client)
  const gap = (before, after) =>
    joinsTexts && !before.endsWith("\n") && !after.startsWith("\n") ? "\n\n" : ""
  const [first = "", ...others] = expected.text.split(BREAK).filter(Boolean)
  const seen = { ...expected, text: others.reduce((text, next) => text + gap(text, next) + next, first) }
  if (client === "anthropic") seen.usage ??= [0, 0]
  if (client === "ollama" && seen.finish === "filter") seen.finish = "content_filter"
  // Arguments that are no JSON object stay text. While streaming, Anthropic's SDK parses them in part.
  const broken = (text) =>
    client === "anthropic" && stream ? expect.anything() : text === "" ? {} : { malformed_arguments: text }
  if (carriesObjects(client))
    seen.calls = seen.calls.map(([name, values]) => [
      name,
      typeof values === "string" ? broken(values) : values,
    ])
  return seen
}

async function expectFailure(asking, { status }, client) {
  const error = await asking.then(
    () => undefined,
    (thrown) => thrown,
  )
  expect(error, `${client} took a failure for a reply`).toBeInstanceOf(Error)
  if (status !== 200) expect(error.status ?? error.status_code, client).toBe(status)
  expect(error.message).not.toMatch(/wrong shape|Cannot read/)
}

describe.skipIf(!CORPUS).each(PROTOCOLS)(
  "recorded replies of %s reach every SDK, streamed and not",
  (upstream) => {
    test.each(CORPUS ? exchanges(upstream) : [{}])("$name", async ({ response }) => {
      const expected = expectedOf(upstream, response)
      provider.reply = {
        status: response.status,
        headers: { "content-type": response.content_type },
        body: response.body,
      }
      for (const client of PROTOCOLS) {
        for (const stream of [false, true]) {
          const asking = CLIENTS[client](server.url, { model: `${upstream}/m`, stream })
          if (expected.error) {
            await expectFailure(asking, response, client)
            continue
          }
          const { text, thinking, calls, finish, usage } = await asking
          // Anthropic's clients are told in words of an image, for which their protocol has no place.
          const answer =
            client === "anthropic" ? text.replace(/^\[The model generated an image.*\n\n/, "") : text
          expect({ text: answer, thinking, calls, finish, usage }, `${client}, stream: ${stream}`).toEqual(
            asSeenBy(client, upstream, stream, expected),
          )
        }
      }
    })
  },
)
