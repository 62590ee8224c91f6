import { expect, test } from "vitest"
import { inspectorWith } from "./requests.js"

const statuses = async ({ overview }) => (await overview()).requests.map(({ status }) => status)

test("successes push out neither a failure nor a request that is still running, and each kind is bounded", async () => {
  const inspector = inspectorWith()
  const slow = inspector.begin()
  inspector.begin().end(502)
  for (let n = 0; n < 150; n++) inspector.begin().end(n % 2 ? 200 : 499)
  slow.end(504)
  const kept = await statuses(inspector)
  expect([kept.length, ...kept.slice(-2)]).toEqual([102, 502, 504])
  for (let n = 0; n < 150; n++) inspector.begin().end(500)
  expect(await statuses(inspector)).toHaveLength(200)
})

test.each([
  [200, 502],
  [502, 200],
])(
  "large bodies of status %i are cut, and push out each other and not a small request of status %i",
  async (large, small) => {
    const inspector = inspectorWith()
    inspector.begin().end(small)
    const body = "x".repeat(2.1e6)
    const ids = Array.from({ length: 20 }, () => inspector.begin({}, body).end(large))
    expect(await statuses(inspector)).toEqual([...Array(11).fill(large), small])
    expect((await inspector.detail(ids.at(-1))).received.slice(2e6 - 1)).toBe("x\n… (the rest is not kept)")
  },
)

test("every request that is still listed has its own text, after the memory has been reused several times", async () => {
  const inspector = inspectorWith()
  const bodyOf = (n) => `${n}→😀`.repeat(1000 + ((n * 7919) % 150_000))
  const ids = Array.from({ length: 130 }, (_, n) => inspector.begin({}, bodyOf(n)).end())
  const { requests } = await inspector.overview()
  expect(requests.length).toBeGreaterThan(10)
  expect(requests.length).toBeLessThan(100)
  for (const { id } of requests)
    expect((await inspector.detail(id)).received === bodyOf(ids.indexOf(id))).toBe(true)
})
