import { expect, test } from "vitest"
import { startGrid } from "./grid.js"

test("every model serves every ordinary request with its content intact, 98% of them at the first try", async () => {
  const sendGrid = await startGrid()
  const cells = await sendGrid()
  expect(cells.length).toBeGreaterThanOrEqual(20 * 15)
  expect(cells.filter(({ served }) => !served)).toEqual([])
  const repaired = cells.filter(({ refusals }) => refusals.length > 0)
  expect(repaired.length / cells.length, JSON.stringify(repaired)).toBeLessThanOrEqual(0.02)
})
