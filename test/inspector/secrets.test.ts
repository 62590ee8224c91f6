import { describe, expect, test } from "vitest"
import { inspectorWith } from "./requests.js"

// No other text in these requests has a key's characters, so any two of them in a row are a leak.
const CONFIGURED = "QZ-JXKVW/QZXJWVK+ZQWX"
const STORED = `dgm_${"fedcba".repeat(8)}`
const LEAK = /[QZJXKVW]{2}|fedc|dcba|bafe/
const dots = (length) => ".".repeat(length)

describe.each([CONFIGURED, STORED])("the key %s", (key) => {
  const shown = async (inspector, id) => JSON.stringify(await inspector.detail(id)).replace(/\.{9,}/g, "…")

  test("is hidden wherever it lies around a change in the prompt", async () => {
    const inspector = inspectorWith([CONFIGURED])
    const send = (system) => inspector.begin({ system }).end()
    for (let gap = 180; gap < 245; gap += 4) {
      const around = (word) => `${gap} ${key}${dots(gap)} ${word} ${dots(gap)}${key}${dots(50)}`
      send(around("old"))
      const id = send(around("new"))
      expect((await inspector.detail(id)).cache.change.now).toMatch(/^new/)
      expect(await shown(inspector, id)).not.toMatch(LEAK)
    }
  })

  test("is hidden where the change is to another key that starts alike", async () => {
    const other = `${key.slice(0, -3)}${key.slice(-6, -3)}`
    const inspector = inspectorWith([CONFIGURED, ...(key === CONFIGURED ? [other] : [])])
    inspector.begin({ system: `Use ${key} now` }).end()
    const { cache } = await inspector.detail(inspector.begin({ system: `Use ${other} now` }).end())
    expect(cache.change).toMatchObject({ before: "Use ", was: "[key] now", now: "[key] now" })
  })

  test("is hidden across the cut of a long body, and of a long answer", async () => {
    const inspector = inspectorWith([CONFIGURED])
    const { emit, end } = inspector.begin({}, dots(2e6 - 12) + key)
    const deltas = [dots(200_000 - 14), key.slice(0, 12), key.slice(12)]
    const place = { choice: 0, index: 0 }
    const start = { type: "part-start", part: { type: "text", text: "" }, ...place }
    emit({
      type: "chunks",
      chunks: [start, ...deltas.map((delta) => ({ type: "part-delta", delta, ...place }))],
    })
    const text = await shown(inspector, end())
    expect(text.match(/not kept/g)).toHaveLength(2)
    expect(text).not.toMatch(LEAK)
  })

  test("cannot be found by a search, however it is spelt in JSON", async () => {
    const inspector = inspectorWith([CONFIGURED])
    const id = inspector.begin({}, `{"text": "Mine is ${key.replace("/", "\\/")}"}`).end()
    const found = async (search) => (await inspector.overview({ search })).matches
    expect([await found("MINE is"), await found(`is ${key.slice(0, 6)}`)]).toEqual([[id], []])
    expect(await shown(inspector, id)).not.toMatch(LEAK)
  })
})
