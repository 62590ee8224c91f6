import { expect, test } from "vitest"
import { openai } from "../support/clients.js"
import { serve } from "../support/server.js"
import { mockVertex } from "./mock-vertex.js"

const vertex = await mockVertex()
const env = { GOOGLE_APPLICATION_CREDENTIALS: JSON.stringify(vertex.serviceAccount) }

test("a cloud's token outlives a reload, until its provider's settings change", async () => {
  const own = await serve(vertex.toml, { env })
  const before = vertex.issued
  async function tokensIssued() {
    await openai(own.url).chat.completions.create({
      model: "gcp/gemini-2.5-pro",
      messages: [{ role: "user", content: "Hi" }],
    })
    return vertex.issued - before
  }
  expect(await tokensIssued()).toBe(1)
  await own.edit(`[limits]\ntools = 9\n${vertex.toml}`)
  expect(await tokensIssued()).toBe(1)
  await own.edit(`[timeouts]\nidle = 99\n${vertex.toml}`)
  expect(await tokensIssued()).toBe(2)
})
