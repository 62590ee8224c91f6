import { describe, expect, test, vi } from "vitest"
import { EmbeddedRunner } from "../../../src/engine/runner/runner.js"
import { ASKED, logprobsOf, textsOf } from "../../support/answers.js"
import { ALL_KINDS } from "../../support/draft-models.js"
import { filler, user } from "../../support/engine.js"
import { loadInProcess, useExactCaches } from "../../support/in-process.js"

useExactCaches()
const decode = vi.spyOn(EmbeddedRunner.prototype, "decode")
const PLAN = { contextSize: 256, capacity: 1024, sequences: 4, batchSize: 128, snapshots: 3 }

describe.each(Object.keys(ALL_KINDS))("%s", async (kind) => {
  const { generator } = await loadInProcess(...(await ALL_KINDS[kind]()))

  test.each([false, true])(
    "prompts that share a pass get the answers that they get alone (shortlists on the GPU: %s)",
    async (shortlistsOnGpu) => {
      const ask = await generator({}, { ...PLAN, shortlistsOnGpu })
      const requests = ["a", "b", "c and more", filler(90)].map((text, seed) => {
        return { ...ASKED, messages: [user(text)], max_tokens: 6, seed, logprobs: true, cache_prompt: false }
      })
      const alone = []
      for (const request of requests) alone.push(await ask(request))
      decode.mockClear()
      const together = await Promise.all(requests.map(ask))
      expect(together.map(textsOf)).toEqual(alone.map(textsOf))
      expect(together.flatMap(logprobsOf)).toEqual(
        alone.flatMap(logprobsOf).map((each) => expect.closeTo(each, 2)),
      )
      const isSharedPrefill = ([batch]) => batch.length > 1 && batch[0].position === 0
      expect(decode.mock.calls.some(isSharedPrefill)).toBe(true)
    },
  )
})
