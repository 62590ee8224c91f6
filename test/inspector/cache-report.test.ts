import { expect, test } from "vitest"
import { inspectorWith } from "./requests.js"

const LONG = "Keep to the point. ".repeat(50)
const turns = (...texts) => ({ messages: texts.map((content) => ({ role: "user", content })) })
const marked = {
  messages: [{ role: "user", content: [{ type: "text", text: LONG, cache_control: { type: "ephemeral" } }] }],
}

async function reportAfter(earlier, later, cacheReadTokens, earlierStatus = 200) {
  const inspector = inspectorWith()
  inspector.begin(earlier).end(earlierStatus)
  const id = inspector.begin(later).end(200, { inputTokens: 1000, outputTokens: 1, cacheReadTokens })
  return (await inspector.detail(id)).cache
}

test.each([
  ["the same prompt", turns(LONG), turns(LONG), 990, "hit", /990 of 1,000.*same as an earlier one\.$/],
  ["the same prompt, unserved", turns(LONG), turns(LONG), 0, "miss", /same as an earlier one.*reused less/],
  ["no count", turns(LONG), turns(LONG), undefined, "unknown", /did not say.*same as an earlier one\.$/],
  ["a next turn", turns(LONG), turns(LONG, LONG), 500, "partial", /continues an earlier one\.$/],
  ["a cache mark that has moved on", marked, turns(LONG, "Go on"), 950, "hit", /continues an earlier one\.$/],
  ["a turn that was taken back", turns(LONG, "More"), turns(LONG), 990, "hit", /start of an earlier one\.$/],
  [
    "a hit on a prompt from before a restart",
    turns(`A ${LONG}`),
    turns(`B ${LONG}`),
    990,
    "hit",
    /more than it shares/,
  ],
  ["an earlier body with no prompt", {}, turns(LONG), 0, "miss", /No earlier request/],
])(
  "%s: the outcome follows the provider's count, and no change is blamed",
  async (_, earlier, later, read, outcome, verdict) => {
    const report = await reportAfter(earlier, later, read)
    expect(report).toMatchObject({ outcome, verdict: expect.stringMatching(verdict) })
    expect(report.change).toBeUndefined()
  },
)

test("a request that failed left nothing in the cache, and is not compared with", async () => {
  expect((await reportAfter(turns(LONG), turns(LONG), 0, 502)).verdict).toContain("No earlier request")
})

test.each([
  [
    "an early word",
    `Be careful. ${LONG}`,
    `Be cheerful. ${LONG}`,
    "Be ",
    /^careful\. Keep/,
    /^cheerful\. Keep/,
  ],
  ["a late word", `${LONG}Bye`, `${LONG}Ciao`, LONG.slice(-240), /^Bye$/, /^Ciao$/],
  ["half of a surrogate pair", "Hi 😀", "Hi 😁", "Hi ", /^😀$/, /^😁$/],
  ["a word in another script", "אתה עוזר טוב", "אתה עוזר טרי", "אתה עוזר ", /^טוב$/, /^טרי$/],
])("a change of %s is shown whole, after the text before it", async (_, earlier, later, before, was, now) => {
  expect((await reportAfter(turns(earlier), turns(later), 0)).change).toEqual({
    path: "messages[0].content",
    before,
    was: expect.stringMatching(was),
    now: expect.stringMatching(now),
  })
})
