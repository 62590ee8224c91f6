import { execFileSync } from "node:child_process"
import { createHash } from "node:crypto"
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { install, LLAMA_CPP_RELEASE, pulledProgram } from "../../src/models/llama-server/installed.js"
import { examineProgram } from "../../src/models/llama-server/program.js"
import { chooseAssets, downloadRelease } from "../../src/models/llama-server/release.js"
import { downloadOptions } from "../../src/server/model-store.js"
import { writeTree } from "../support/hub.js"
import { ROOT, scratchFolder } from "../support/processes.js"
import { listen } from "../support/provider.js"
import { run } from "../support/server.js"

/** The names that llama.cpp's release workflow gives its archives. */
const NAMES = [
  ...["macos-arm64", "macos-x64", "ubuntu-x64", "ubuntu-arm64", "ubuntu-vulkan-x64", "ubuntu-rocm-10.0-x64"]
    .concat(["ubuntu-cuda-13.4-x64", "ubuntu-cuda-12.8-x64", "ubuntu-cuda-13.4-arm64"])
    .map((variant) => `llama-b12000-bin-${variant}.tar.gz`),
  ...["cpu-x64", "cpu-arm64", "vulkan-x64", "cuda-12.4-x64", "cuda-13.4-x64"].map(
    (variant) => `llama-b12000-bin-win-${variant}.zip`,
  ),
  ...["12.8", "13.4"].map((cuda) => `cudart-llama-b12000-bin-ubuntu-cuda-${cuda}-x64.tar.gz`),
  ...["12.4", "13.4"].map((cuda) => `cudart-llama-bin-win-cuda-${cuda}-x64.zip`),
]

function programSaying(version) {
  const folder = scratchFolder()
  for (const name of ["ggml-base", "ggml", "llama", "llama-common", "mtmd"])
    writeTree(folder, { [`llama-b12000/lib${name}.so`]: "" })
  writeTree(folder, { "llama-b12000/llama-server": `#!/bin/sh\necho 'version: ${version}' >&2\n` })
  chmodSync(join(folder, "llama-b12000/llama-server"), 0o755)
  return folder
}

const ARCHIVE = execFileSync("tar", ["-cz", "-C", programSaying("0.9.0-dev (build 12000)"), "llama-b12000"])
const DIGEST = `sha256:${createHash("sha256").update(ARCHIVE).digest("hex")}`

/** GitHub's API for two releases. As there, a download is redirected to another origin. */
async function scriptedReleases({ digest = DIGEST, served = ARCHIVE } = {}) {
  const storage = await listen(({ url }, response) =>
    response.end(url.endsWith(".txt") ? "b12000\n" : served),
  )
  const api = await listen(({ url }, response) => {
    if (url.startsWith("/download/")) return response.writeHead(302, { location: storage + url }).end()
    const names = {
      [`/repos/ggml-org/llama.cpp/releases/tags/${LLAMA_CPP_RELEASE}`]: ["nightly-tag.txt"],
      "/repos/ggml-org/llama.cpp/releases/tags/b12000": NAMES,
    }[url]
    if (!names) return response.writeHead(404).end()
    const asset = (name) => ({
      name,
      size: ARCHIVE.length,
      digest,
      browser_download_url: `${api}/download/${name}`,
    })
    response.end(JSON.stringify({ assets: names.map(asset) }))
  })
  return { GITHUB_API_URL: api }
}

test("the release to pull is the one that is embedded", () => {
  const embedded = readFileSync(join(ROOT, "node_modules/node-llama-cpp/llama/llama.cpp.info.json"), "utf8")
  expect(JSON.parse(embedded).tag).toBe(LLAMA_CPP_RELEASE)
})

test.each([
  ["0.9.0-dev (build 1, commit eaced9a)", "current"],
  ["0.10.2 (build 13000, commit 1234567)", "current"],
  ["0.8.11 (build 11000, commit 1234567)", "older"],
  ["9222 (3c585b3)", "older"],
])("version %s is %s", async (version, state) => {
  const path = join(programSaying(version), "llama-b12000/llama-server")
  expect(await examineProgram(path)).toEqual({ path, state, version })
})

test.each([
  ["darwin arm64 metal", ["llama-b12000-bin-macos-arm64.tar.gz"]],
  ["linux arm64", ["llama-b12000-bin-ubuntu-arm64.tar.gz"]],
  ["linux x64 vulkan", ["llama-b12000-bin-ubuntu-vulkan-x64.tar.gz"]],
  [
    "linux x64 cuda",
    ["llama-b12000-bin-ubuntu-cuda-12.8-x64.tar.gz", "cudart-llama-b12000-bin-ubuntu-cuda-12.8-x64.tar.gz"],
  ],
  ["win32 x64", ["llama-b12000-bin-win-cpu-x64.zip"]],
  ["win32 x64 cuda", ["llama-b12000-bin-win-cuda-12.4-x64.zip", "cudart-llama-bin-win-cuda-12.4-x64.zip"]],
])("the archives for %s", (machine, names) => {
  const [platform, arch, gpu] = machine.split(" ")
  const assets = NAMES.map((name) => ({ name }))
  expect(chooseAssets(assets, { platform, arch, gpu }).map(({ name }) => name)).toEqual(names)
})

test("pull llama-server installs the release once", async () => {
  const options = { home: scratchFolder(), env: { ...(await scriptedReleases()), PATH: process.env.PATH } }
  const programs = join(options.home, "programs")
  expect(await run(["pull", "llama-server"], options)).toMatchObject({
    code: 0,
    stdout: `Ready: ${pulledProgram(programs)}\n`,
  })
  expect(readdirSync(programs)).toEqual([`llama-server-${LLAMA_CPP_RELEASE}`])
  expect((await run(["pull", "llama-server"], options)).output).toMatch(/installed already/)
})

test.each([
  [{ served: Buffer.from(ARCHIVE).fill(0, 40, 44) }, "linux", /does not match its published checksum/],
  [{ digest: null }, "linux", /no published digest.*--build/],
  [{}, "freebsd", /no build for freebsd on x64.*--build/],
])("nothing is installed that cannot be checked (%#)", async (release, platform, reason) => {
  const programs = scratchFolder()
  const env = await scriptedReleases(release)
  const installer = downloadRelease({ platform, arch: "x64" }, env, downloadOptions, () => () => {})
  await expect(install(programs, {}, installer, async () => {})).rejects.toThrow(reason)
  expect(existsSync(pulledProgram(programs))).toBe(false)
})
