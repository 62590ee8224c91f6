import { expect, test } from "vitest"
import { fitContext } from "../../../../src/engine/runners/llama-server/fit-context.js"

const K = 1024

test.each([
  ["a context for an agent comes before a second sequence", 120 * K, {}, [96 * K, 1]],
  ["sequences come before a longer context", 260 * K, {}, [64 * K, 4]],
  ["what is left lengthens the context", 400 * K, {}, [96 * K, 4]],
  ["a short model gets all that it was trained for", 999 * K, { trainedContext: 8 * K }, [8 * K, 4]],
  ["the context shrinks when even one does not fit", 50 * K, {}, [48 * K, 1]],
  ["a configured context is kept", 20 * K, { contextSize: 50_000 }, [50_000, 1]],
  ["configured sequences share the memory", 64 * K, { sequences: 8 }, [6144, 8]],
  [
    "the last run's sequence count is kept, since its cached states need it",
    999 * K,
    { rememberedSequences: 2 },
    [128 * K, 2],
  ],
])("%s", async (_, tokens, limits, expected) => {
  const { contextSize, sequences } = await fitContext(
    { trainedContext: 256 * K, ...limits },
    async (fit) => fit.contextSize * fit.sequences <= tokens,
  )
  expect([contextSize, sequences]).toEqual(expected)
})
