import { expect, test } from "vitest"
import { openai } from "../support/clients.js"
import { modelsToml } from "../support/engine.js"
import { serve } from "../support/server.js"
import { EMBEDDER, RERANKER } from "./peers.js"

const server = await serve(modelsToml({ embedder: EMBEDDER, reranker: RERANKER }))

const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0)

// The sentences and figures are those of the Sentence Transformers quickstart.
test("all-MiniLM-L6-v2 gives its publisher's similarities", async () => {
  const input = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
  const [a, b, c] = (await openai(server.url).embeddings.create({ model: "embedder", input })).data.map(
    ({ embedding }) => embedding,
  )
  expect([a.length, dot(a, a)]).toEqual([384, expect.closeTo(1, 4)])
  expect([dot(a, b), dot(a, c), dot(b, c)]).toEqual(
    [0.666, 0.1046, 0.1411].map((figure) => expect.closeTo(figure, 2)),
  )
})

// The sentences and figures are those of the model's card.
test("ms-marco-MiniLM-L6-v2 gives its publisher's scores", async () => {
  const documents = [
    "Berlin is well known for its museums.",
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
  ]
  const { body } = await server.json("/v1/rerank", {
    model: "reranker",
    query: "How many people live in Berlin?",
    documents,
  })
  expect(body.results).toEqual([
    { index: 1, relevance_score: expect.closeTo(8.607, 1) },
    { index: 0, relevance_score: expect.closeTo(-4.32, 1) },
  ])
})

test("a request of the wrong kind for a model is refused, and so is an input that is too long", async () => {
  const refusal = async (path, body) => (await server.json(path, body)).body.error.message
  expect(
    await refusal("/v1/chat/completions", { model: "embedder", messages: [{ role: "user", content: "Hi" }] }),
  ).toContain("is an embedding model")
  expect(await refusal("/v1/embeddings", { model: "reranker", input: "Hi" })).toContain("is a reranker")
  expect(await refusal("/v1/embeddings", { model: "embedder", input: "word ".repeat(600) })).toMatch(
    /512 tokens.*602 tokens/,
  )
})
