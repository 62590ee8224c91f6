import { expect, test } from "vitest"
import { diffBodies } from "../../src/inspector/page/request/diff-bodies.js"
import { explainLoss } from "../../src/inspector/page/request/explain-loss.js"

// The parts of the page that need no browser.

test.each([
  ["dropped", /left out.*may differ.*use a model/],
  ["changed", /nearest form.*may differ a little.*use a model/],
  ["ignored", /hint.*not affected.*nothing to change/],
])("a %s loss whose code has no sentence is still explained", (action, sentences) => {
  const { why, effect, remedy } = explainLoss({ path: "x", action, code: "of-a-later-release" })
  expect([why, effect, remedy].join(" ")).toMatch(sentences)
})

test("the same change to every message is one row, and a renamed setting has moved", () => {
  const texts = Array.from({ length: 500 }, (_, n) => `Message number ${n}`)
  const changes = diffBodies(
    { seed: 1, max_tokens: 9, messages: texts.map((content) => ({ content })) },
    { config: { maxTokens: 9, candidates: 1 }, contents: texts.map((text) => ({ parts: [{ text }] })) },
  )
  expect(changes.map(({ kind, was, now, count }) => [kind, was?.path, now?.path, count])).toEqual([
    ["removed", "seed", undefined, 1],
    ["added", undefined, "config.candidates", 1],
    ["moved", "max_tokens", "config.maxTokens", 1],
    ["moved", "messages[0].content", "contents[0].parts[0].text", 500],
  ])
})
