import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { chooseProjector, projectorBeside } from "../../src/models/projector.js"
import { random } from "../support/engine.js"
import { scriptedHub, writeTree } from "../support/hub.js"
import { scratchFolder } from "../support/processes.js"
import { run } from "../support/server.js"

const gguf = readFileSync(await random())
const projectorOfWidth = async (width) =>
  readFileSync(await random({ metadata: { "clip.vision.projection_dim": width } }))
const [fitting, tooWide] = [await projectorOfWidth(64), await projectorOfWidth(128)]

test.each([
  [["mmproj-F32.gguf", "mmproj-BF16.gguf", "mmproj-F16.gguf"], "mmproj-F16.gguf"],
  [["mmproj-big-f16.gguf", "eyes/mmproj-m-Q8_0.gguf"], "eyes/mmproj-m-Q8_0.gguf"],
  [["m.mmproj-Q4_0.gguf"], "m.mmproj-Q4_0.gguf"],
  [["._mmproj-F16.gguf", "mmproj.md"], undefined],
])("of %j, a model's projector is %s", (paths, chosen) => {
  expect(chooseProjector(["m-Q4_K_M.gguf", ...paths], "m-Q4_K_M.gguf")).toBe(chosen)
})

test.each([
  ["its own", { "mmproj.gguf": fitting, "m-Q8_0.gguf": gguf }, "mmproj.gguf"],
  ["none of another width", { "mmproj.gguf": tooWide }, undefined],
  ["none that could be another model's", { "mmproj.gguf": fitting, "other-Q8_0.gguf": gguf }, undefined],
])("in a file's folder, it finds %s", async (_, files, found) => {
  const folder = scratchFolder()
  writeTree(folder, { "m-Q4_K_M.gguf": gguf, ...files })
  expect(await projectorBeside(join(folder, "m-Q4_K_M.gguf"))).toBe(found && join(folder, found))
})

test("pull fetches the projector and rm removes it, and a manifest that names none still opens", async () => {
  const repo = { "m-Q8_0.gguf": gguf, "mmproj-F32.gguf": tooWide, "mmproj-F16.gguf": fitting }
  const hub = await scriptedHub({ "o/new": repo })
  const options = { home: scratchFolder(), env: { HF_ENDPOINT: hub.url } }
  const folderOf = (name) => join(options.home, "models/o", name)
  writeTree(folderOf("old"), { "m-Q8_0.gguf": gguf })
  const files = [{ name: "m-Q8_0.gguf", size: gguf.length }]
  writeFileSync(
    join(folderOf("old"), "default.model.json"),
    JSON.stringify({ version: 1, source: "hf:o/old", files }),
  )
  expect((await run(["pull", "hf:o/old"], options)).stdout).toContain("hf:o/old")
  expect(hub.requests).toEqual([])

  expect((await run(["pull", "hf:o/new"], options)).stdout).toMatch(/reads images with .*mmproj-F16/)
  expect(readdirSync(folderOf("new"))).toEqual(["default.model.json", "m-Q8_0.gguf", "mmproj-F16.gguf"])
  await run(["rm", "hf:o/new"], options)
  expect(readdirSync(folderOf(""))).toEqual(["old"])
})
