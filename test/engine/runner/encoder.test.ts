import { expect, test, vi } from "vitest"
import { onErrorLogged } from "../../../src/engine/llama/failures.js"
import { Encoder } from "../../../src/engine/runner/encoder.js"
import { filler, random } from "../../support/engine.js"
import { loadInProcess } from "../../support/in-process.js"

const { model, threads } = await loadInProcess(await random())
const { vocabulary } = model
const never = () => false

test("a context that could not be created is tried again, and its failure is llama.cpp's and no bug", async () => {
  const encoder = new Encoder(model, threads, 64)
  vi.spyOn(model.native.c.llama_init_from_model, "async").mockImplementationOnce((_model, _params, done) => {
    onErrorLogged("failed to allocate")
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
