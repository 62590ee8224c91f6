import { expect, test } from "vitest"
import { parseEmbedding } from "../../adapters/gemini/inbound/parse-embedding.js"
import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"

const { gemini, "openai-responses": responses } = providerAdapters

function resend(adapter, body, quirks) {
  const request = adapter.parseRequest({ body }, new Losses())
  return adapter.formatRequest(request, { model: "m", quirks }, new Losses()).body
}

test("a client's tool search stays in the list when another tool has to change", () => {
  const search = { type: "tool_search", execution: "client", parameters: { type: "object" } }
  const strict = { type: "function", name: "f", strict: true, parameters: { type: "object" } }
  const { tools } = resend(responses, { input: "Hi", tools: [search, strict] }, { rejects: ["strict"] })
  expect(tools).toEqual([search, { ...strict, strict: false }])
})

test("an image in a Gemini result does not reach a model that reads only text", () => {
  const parts = [{ inlineData: { mimeType: "image/png", data: "PICTURE" } }]
  const contents = [
    { role: "user", parts: [{ text: "Look" }] },
    { role: "model", parts: [{ functionCall: { name: "f" } }] },
    { role: "user", parts: [{ functionResponse: { name: "f", response: { output: "Here" }, parts } }] },
  ]
  expect(JSON.stringify(resend(gemini, { contents }, {}))).toContain("PICTURE")
  expect(JSON.stringify(resend(gemini, { contents }, { vision: false }))).not.toContain("PICTURE")
})

test("each part of a split Gemini batch keeps its own titles", () => {
  const requests = ["a", "b"].map((text) => ({ content: { parts: [{ text }] }, title: `About ${text}` }))
  const whole = parseEmbedding({ path: "/v1beta/models/m:batchEmbedContents", body: { requests } })
  const { call } = gemini.embed({ ...whole, inputs: ["b"] }, { model: "m" }, new Losses())
  expect(call.body.requests).toMatchObject([{ title: "About b" }])
})
