import { execFileSync } from "node:child_process"
import { createHash } from "node:crypto"
import { writeFileSync } from "node:fs"
import { basename, delimiter, dirname, join } from "node:path"
import { LLAMA_CPP_RELEASE } from "../../src/models/llama-server/installed.js"
import { scratchFolder } from "./processes.js"
import { listen } from "./provider.js"

/** The names that llama.cpp's release workflow gives its archives. */
export const ARCHIVE_NAMES = [
  ...["macos-arm64", "macos-x64", "ubuntu-x64", "ubuntu-arm64", "ubuntu-vulkan-x64", "ubuntu-vulkan-arm64"]
    .concat([
      "ubuntu-rocm-10.0-x64",
      "ubuntu-cuda-13.4-x64",
      "ubuntu-cuda-12.8-x64",
      "ubuntu-cuda-13.4-arm64",
    ])
    .map((variant) => `llama-b12000-bin-${variant}.tar.gz`),
  ...["cpu-x64", "cpu-arm64", "vulkan-x64", "vulkan-arm64", "rocm-10.0-x64"]
    .concat(["cuda-12.4-x64", "cuda-13.4-x64", "cuda-13.4-arm64"])
    .map((variant) => `llama-b12000-bin-win-${variant}.zip`),
  ...["12.8-x64", "13.4-x64", "13.4-arm64"].map(
    (cuda) => `cudart-llama-b12000-bin-ubuntu-cuda-${cuda}.tar.gz`,
  ),
  ...["12.4-x64", "13.4-x64", "13.4-arm64"].map((cuda) => `cudart-llama-bin-win-cuda-${cuda}.zip`),
]

/** A tar file that holds one folder, as the release's do. */
export function archiveOf(folder) {
  const pack = ["-c", "--use-compress-program", "gzip -1", "-C", dirname(folder), basename(folder)]
  return execFileSync("tar", pack, { maxBuffer: 2 ** 28 })
}

/**
 * GitHub's API for the numbered release and its nightly one. As there, a download is redirected to another origin.
 * `contentOf` gives an archive by its name. `change` spoils what is published of it.
 */
export async function scriptedReleases(contentOf, change = {}) {
  const downloads = []
  const storage = await listen(({ url }, response) => {
    if (url.endsWith(".txt")) return response.end("b12000\n")
    downloads.push(basename(url))
    response.end(contentOf(basename(url)))
  })
  const digests = new Map()
  const describe = (name) => {
    const content = contentOf(name)
    if (!digests.has(content)) digests.set(content, createHash("sha256").update(content).digest("hex"))
    const digest = `sha256:${digests.get(content)}`
    return { name, size: content.length, digest, browser_download_url: `${api}/download/${name}`, ...change }
  }
  const api = await listen(({ url }, response) => {
    if (url.startsWith("/download/")) return response.writeHead(302, { location: storage + url }).end()
    const names = {
      [`/repos/ggml-org/llama.cpp/releases/tags/${LLAMA_CPP_RELEASE}`]: ["nightly-tag.txt"],
      "/repos/ggml-org/llama.cpp/releases/tags/b12000": ARCHIVE_NAMES,
    }[url]
    if (!names) return response.writeHead(404).end()
    response.end(JSON.stringify({ assets: names.map(describe) }))
  })
  return { downloads, env: { GITHUB_API_URL: api, PATH: process.env.PATH } }
}

/** A PATH on which nvidia-smi tells of a driver and of cards, such as "13.0" and ["8.6"]. */
export function pathWithNvidia(cuda, capabilities) {
  const folder = scratchFolder()
  const script = `#!/bin/sh
case "$*" in
  "") echo "| NVIDIA-SMI 580.65.06      Driver Version: 580.65.06      CUDA Version: ${cuda}     |" ;;
  "--query-gpu=compute_cap --format=csv,noheader") printf '%s\\n' ${capabilities.join(" ")} ;;
  *) exit 2 ;;
esac
`
  writeFileSync(join(folder, "nvidia-smi"), script, { mode: 0o755 })
  return folder + delimiter + process.env.PATH
}
