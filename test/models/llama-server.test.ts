import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { describe, expect, test } from "vitest"
import { LLAMA_CPP_RELEASE, pulledFolder, pulledProgram } from "../../src/models/llama-server/installed.js"
import { CORE_LIBRARIES, libraryPath } from "../../src/models/llama-server/library-files.js"
import { requirePackagedFolder } from "../../src/models/llama-server/packaged.js"
import { ROOT, scratchFolder } from "../support/processes.js"
import { archiveOf, pathWithNvidia, scriptedReleases } from "../support/releases.js"
import { run } from "../support/server.js"

// test/engine/llama/pulled.test.ts runs models on pulled libraries.

const saying = (version) => `echo 'version: ${version}' >&2`
const CURRENT = saying(`${LLAMA_CPP_RELEASE.slice(1)}-dev (build 12000, commit 1234567)`)

/** Its libraries are empty files, or links to npm's. */
function writeRelease(folder, { script = CURRENT, empty = ["mtmd"], linked = CORE_LIBRARIES } = {}) {
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, "llama-server"), `#!/bin/sh\n${script}\n`, { mode: 0o755 })
  for (const name of empty) writeFileSync(join(folder, `lib${name}.so`), "")
  for (const file of linked.map((name) => libraryPath(requirePackagedFolder(), name)))
    symlinkSync(file, join(folder, basename(file)))
  return folder
}

function runtimeArchive(major) {
  const folder = scratchFolder()
  writeFileSync(join(folder, `libcudart.so.${major}`), "")
  return archiveOf(folder)
}

async function setUp(release = {}, published = {}) {
  const program = archiveOf(writeRelease(scratchFolder(), release))
  const runtimes = { 12: runtimeArchive(12), 13: runtimeArchive(13) }
  const contentOf = (name) => runtimes[/^cudart.*cuda-(\d+)/.exec(name)?.[1]] ?? program
  const { env, downloads } = await scriptedReleases(contentOf, published)
  const home = scratchFolder()
  const pull = (more = {}) => run(["pull", "llama-server"], { home, env: { ...env, ...more } })
  return { pull, downloads, programs: join(home, "programs") }
}

test("the release to pull is the one that is embedded", () => {
  const embedded = readFileSync(join(ROOT, "node_modules/node-llama-cpp/llama/llama.cpp.info.json"), "utf8")
  expect(JSON.parse(embedded).tag).toBe(LLAMA_CPP_RELEASE)
})

// The program in these archives is a shell script.
describe.skipIf(process.platform === "win32")("pull llama-server", () => {
  test("installs the release once", async () => {
    const { pull, programs, downloads } = await setUp()
    expect(await pull()).toMatchObject({
      code: 0,
      stdout: `Ready: ${pulledProgram(programs)}\n`,
      output: expect.stringContaining("models can read images, and run on "),
    })
    expect(readdirSync(programs)).toEqual([`llama-server-${LLAMA_CPP_RELEASE}`])
    downloads.length = 0
    expect((await pull()).output).toMatch(/installed already/)
    expect(downloads).toEqual([])
  })

  test("replaces a program without libraries, as earlier releases compiled it", async () => {
    const { pull, programs } = await setUp()
    writeRelease(pulledFolder(programs), { empty: [], linked: [] })
    expect((await pull()).code).toBe(0)
    expect(readdirSync(pulledFolder(programs))).toContain("libmtmd.so")
  })

  test.runIf(process.platform === "linux" && process.arch === "x64")(
    "gets the CUDA runtime that suits the card, and another for another card",
    async () => {
      const { pull, programs } = await setUp()
      const runtimesAfter = async (cuda, cards) => {
        expect((await pull({ PATH: pathWithNvidia(cuda, cards) })).code).toBe(0)
        return readdirSync(pulledFolder(programs)).filter((file) => file.includes("cudart"))
      }
      expect(await runtimesAfter("11.4", ["3.5"])).toEqual([])
      expect(await runtimesAfter("13.0", ["8.6"])).toEqual(["libcudart.so.13"])
      expect(await runtimesAfter("13.0", ["8.6", "6.1"])).toEqual(["libcudart.so.12"])
    },
  )

  test.each([
    [{}, { digest: `sha256:${"0".repeat(64)}` }, /does not match its published checksum/],
    [{}, { digest: null }, /no published digest.*--build/],
    [{ empty: [] }, {}, /it lacks its libraries/],
    [
      { empty: [...CORE_LIBRARIES, "mtmd"], linked: [] },
      {},
      /has libraries that the engine cannot use: Failed to load/,
    ],
    [{ script: saying("9222 (3c585b3)") }, {}, /it is version 9222, not v/],
    [{ script: "echo 'libgomp.so.1: cannot open' >&2; exit 127" }, {}, /does not run here: libgomp.*--build/],
  ])("installs nothing that fails a check (%#)", async (release, published, reason) => {
    const { pull, programs } = await setUp(release, published)
    expect(await pull()).toMatchObject({ code: 1, output: expect.stringMatching(reason) })
    expect(existsSync(pulledFolder(programs))).toBe(false)
  })
})
