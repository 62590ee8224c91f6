import { expect, test } from "vitest"
import { fitContext } from "../../src/engine/child/fit.js"

const K = 1024

test.each([
  ["a context for an agent comes before a second sequence", 60 * K, {}, [32 * K, 1]],
  ["sequences come before a longer context", 130 * K, {}, [32 * K, 4]],
  ["what is left lengthens the context", 300 * K, {}, [64 * K, 4]],
  ["a short model gets all that it was trained for", 999 * K, { trainedContext: 8 * K }, [8 * K, 4]],
  ["the context shrinks when even one does not fit", 20 * K, {}, [18 * K, 1]],
  ["a configured context is kept", 20 * K, { contextSize: 50_000 }, [50_000, 1]],
  ["configured sequences share the memory", 64 * K, { sequences: 8 }, [7680, 8]],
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
