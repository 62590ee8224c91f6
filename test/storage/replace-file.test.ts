import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { open, rename } from "node:fs/promises"
import { join } from "node:path"
import { expect, test, vi } from "vitest"
import { replaceFile } from "../../src/replace-file.js"
import { ON_WINDOWS, scratchFolder } from "../support/processes.js"

vi.mock("node:fs/promises", { spy: true })

function twoFiles() {
  const [from, to] = ["new", "old"].map((name) => join(scratchFolder(), name))
  writeFileSync(from, "new")
  writeFileSync(to, "old")
  return [from, to]
}

const refuseOnce = () => rename.mockRejectedValueOnce(Object.assign(new Error("refused"), { code: "EPERM" }))

test("on Windows, a file is replaced as soon as its reader has closed it", async () => {
  const [from, to] = twoFiles()
  const reader = await open(to)
  // Other systems replace an open file, so the refusal is scripted there.
  if (!ON_WINDOWS) refuseOnce()
  const replaced = replaceFile(from, to, "win32")
  await expect(rename.mock.results.at(-1).value).rejects.toMatchObject({ code: "EPERM" })
  await reader.close()
  await replaced
  expect([existsSync(from), readFileSync(to, "utf8")]).toEqual([false, "new"])
})

test("elsewhere, a refusal is final", async () => {
  refuseOnce()
  await expect(replaceFile(...twoFiles(), "darwin")).rejects.toThrow("refused")
})
