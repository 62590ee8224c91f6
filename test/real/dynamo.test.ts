import { existsSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { SHAPES } from "../providers/shapes.js"
import { filler } from "../support/engine.js"
import { serveLibrary } from "../support/library-app.js"
import { freePort, PEERS, Program, scratchFolder } from "../support/processes.js"

const DYNAMO = join(PEERS, "dynamo")
const started = []
afterAll(() => Promise.all(started.map((program) => program.stop("SIGKILL"))))

/** A frontend with one mock worker, which has a real tokenizer and prefix cache, and writes random tokens. */
async function startDynamo() {
  const env = { DYN_FILE_KV: scratchFolder(), HF_HUB_OFFLINE: "1" }
  const start = (module, flags) => {
    const args = ["-m", module, "--discovery-backend", "file", ...flags]
    started.push(new Program(join(DYNAMO, "bin/python"), args, env))
    return started.at(-1)
  }
  const port = await freePort()
  const frontend = start("dynamo.frontend", ["--http-host", "127.0.0.1", "--http-port", String(port)])
  start("dynamo.mocker", [
    "--model-path",
    join(DYNAMO, "model"),
    "--model-name",
    "m",
    "--speedup-ratio",
    "100",
  ])
  await frontend.until(() => frontend.output.includes("chat endpoints enabled"))
  return { url: `http://127.0.0.1:${port}/v1`, frontend }
}

describe.skipIf(!existsSync(DYNAMO))("a pool of two Dynamo frontends (scripts/fetch-dynamo)", () => {
  let members
  let server
  beforeAll(async () => {
    members = await Promise.all([startDynamo(), startDynamo()])
    server = await serveLibrary(`
      [providers.fleet]\npreset = "dynamo"\nbase_url = ${JSON.stringify(members.map(({ url }) => url))}
      [models.m]\nprovider = "fleet"\noverrides = { max_tokens = 4 }\nquirks = { vision = false }`)
  })

  test.each(Object.entries(SHAPES))("serves %s", async (_, [path, body]) => {
    const reply = await server.json(path.replace("MODEL", "m"), { model: "m", ...body })
    expect(reply.status, JSON.stringify(reply.body)).toBe(200)
  })

  test("gets 6,000 tokens whole, keeps each conversation on its cache, and survives the loss of a member", async () => {
    async function turn(messages) {
      const { status, headers, body } = await server.json("/v1/chat/completions", { model: "m", messages })
      expect(status, JSON.stringify(body)).toBe(200)
      messages.push(body.choices[0].message, { role: "user", content: "Go on." })
      const { prompt_tokens: prompt, prompt_tokens_details: details } = body.usage
      return { member: headers.get("x-dragoman-backend"), prompt, cached: details.cached_tokens }
    }
    const conversations = []
    while (new Set(conversations.map(({ member }) => member)).size < 2) {
      // The tokenizer has a token for each digit and each space.
      const messages = [{ role: "user", content: filler(6000, String(conversations.length)) }]
      conversations.push({ messages, ...(await turn(messages)) })
    }
    for (const { messages, member, prompt } of conversations) {
      const second = await turn(messages)
      expect([second.member, prompt > 6000, second.cached > 5900]).toEqual([member, true, true])
    }
    await members[0].frontend.stop("SIGKILL")
    for (const { messages } of conversations) expect((await turn(messages)).member).toBe("fleet/m@2")
  })
})
