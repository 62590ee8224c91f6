import { expect, test, vi } from "vitest"
import { Context } from "../../../src/engine/llama/context.js"
import { Encoder } from "../../../src/engine/runner/encoder.js"
import { normalised } from "../../../src/util/vectors.js"
import { filler, random } from "../../support/engine.js"
import { distance, loadInProcess } from "../../support/in-process.js"

const { model, threads } = await loadInProcess(await random())
const { vocabulary } = model
const never = () => false

test("a context that could not be created is tried again, and its failure is llama.cpp's and no bug", async () => {
  const encoder = new Encoder(model, threads, 64)
  vi.spyOn(model.native.c.llama_init_from_model, "async").mockImplementationOnce((_model, _params, done) => {
    done(null, null)
  })
  await expect(encoder.embed({ inputs: ["Hi"] }, never)).rejects.toMatchObject({
    kind: "internal",
    details: { code: "out_of_memory" },
  })
  expect((await encoder.embed({ inputs: ["Hi"] }, never)).vectors[0]).toHaveLength(64)
})

test("a text that cannot fit is refused without being tokenized, as an input, a query or a document", async () => {
  const encoder = new Encoder(model, threads, 64)
  const reranker = Object.assign(new Encoder(model, threads, 64), { isReranker: true })
  const encode = vi.spyOn(vocabulary, "encode")
  const long = filler(10_000)
  for (const call of [
    () => encoder.embed({ inputs: ["Hi", long] }, never),
    () => reranker.rerank(long, ["Hi"], never),
    () => reranker.rerank("Hi", ["Hi", long], never),
  ])
    await expect(call()).rejects.toMatchObject({ kind: "context-overflow" })
  expect(new Set(encode.mock.calls.map(([text]) => text))).toEqual(new Set(["Hi"]))
})

test("other work gets its turn while a long list of inputs is tokenized", async () => {
  const encode = vi.spyOn(vocabulary, "encode").mockClear()
  let cancelled = false
  setImmediate(() => {
    cancelled = true
  })
  await new Encoder(model, threads, 64).embed({ inputs: Array(1000).fill("Hi") }, () => cancelled)
  expect(encode).toHaveBeenCalledTimes(1)
})

test.for(["llama", "gemma3", "qwen35"])(
  "a %s that writes text embeds a long input in several batches as it would in one",
  async (architecture) => {
    const { model, threads } = await loadInProcess(await random({ architecture }))
    const tokens = Array.from({ length: 200 }, (_, at) => (37 * at) % 256)
    const params = { n_ctx: 256, n_batch: 256, embeddings: true }
    const context = await Context.create(model.native, { params, threads })
    await context.start([{ sequenceId: 0, position: 0, tokens, outputs: tokens.length }])
    const expected = normalised([...(await context.embedding(model.native.width))])
    const inputs = [tokens.toReversed(), tokens, tokens.slice(-8)]
    const { vectors } = await new Encoder(model, threads, 256).embed({ inputs }, never)
    expect(distance(vectors[1], expected)).toBeLessThan(0.005)
    expect(distance(vectors[2], expected)).toBeGreaterThan(0.02)
  },
)
