import { join } from "node:path"
import { fetch, type Response } from "undici"
import * as z from "zod"
import type { Environment } from "../../config/environment.js"
import { SetupError } from "../../config/errors.js"
import { windowsProgram } from "../../windows-program.js"
import { download } from "../download.js"
import { causeOf, HubError, type HubOptions, headersFrom, PerOrigin } from "../hub.js"
import type { Progress } from "../store.js"
import type { BuildChoice } from "./builds.js"
import { type Installer, LLAMA_CPP_RELEASE } from "./installed.js"
import { runTool } from "./run-tool.js"

const assetSchema = z.object({
  name: z.string().regex(/^\w[\w.+-]*$/),
  size: z.number(),
  /** `sha256:` and the digest, which GitHub computes when the file is uploaded. */
  digest: z.string().nullish(),
  browser_download_url: z.url(),
})
type Asset = z.infer<typeof assetSchema>

const releaseSchema = z.object({ assets: z.array(assetSchema) })

export const ADVICE = "To compile it instead, run: dragoman pull llama-server --build"
/** Windows' own tar reads zip files. The one that Git puts on the path does not. */
const TAR = process.platform === "win32" ? windowsProgram("tar") : "tar"

/** Each archive's name has the nightly's number before `-bin-`, except for those of CUDA's runtime on Windows. */
export function chooseAssets(assets: readonly Asset[], choice: BuildChoice, arch: string): Asset[] {
  const find = (start: string, variant: string | undefined): Asset[] => {
    if (!variant) return []
    const asset = assets.find(
      ({ name }) => name.startsWith(start) && name.includes(`-bin-${variant}-${arch}.`),
    )
    if (asset) return [asset]
    throw new SetupError(
      `llama.cpp ${LLAMA_CPP_RELEASE} has no archive ${start}…${variant}-${arch}. ${ADVICE}`,
    )
  }
  return [...find("llama-", choice.program), ...find("cudart-", choice.cudart)]
}

async function get(url: string, dispatcher: PerOrigin, headers?: Record<string, string>): Promise<Response> {
  const response = await fetch(url, { headers, dispatcher }).catch((error: unknown) => {
    throw new HubError(`${new URL(url).origin} cannot be reached (${causeOf(error)}). ${ADVICE}`, true)
  })
  if (response.ok) return response
  await response.body?.cancel()
  throw new HubError(`${url} was refused (HTTP ${response.status}). ${ADVICE}`, response.status >= 500)
}

/** The archives of llama.cpp's release, from GitHub or from the mirror of its API that `GITHUB_API_URL` names. */
async function listArchives(env: Environment, dispatcher: PerOrigin): Promise<Asset[]> {
  const api = (env.GITHUB_API_URL?.trim() || "https://api.github.com").replace(/\/+$/, "")
  async function assetsOf(tag: string): Promise<Asset[]> {
    const response = await get(`${api}/repos/ggml-org/llama.cpp/releases/tags/${tag}`, dispatcher)
    const { data } = releaseSchema.safeParse(await response.json().catch(() => undefined))
    if (!data) throw new SetupError(`${api} did not answer with the release ${tag}. ${ADVICE}`)
    return data.assets
  }
  // A numbered release holds one small file, which names the nightly release that has its programs.
  const pointer = (await assetsOf(LLAMA_CPP_RELEASE)).find(({ name }) => name === "nightly-tag.txt")
  const nightly = pointer && (await (await get(pointer.browser_download_url, dispatcher)).text()).trim()
  if (nightly && /^b\d+$/.test(nightly)) return assetsOf(nightly)
  throw new SetupError(`The release ${LLAMA_CPP_RELEASE} of llama.cpp names no programs. ${ADVICE}`)
}

/** Downloads an official build. Nothing is unpacked that does not match its published digest. */
export function downloadRelease(
  choice: BuildChoice,
  env: Environment,
  options: HubOptions,
  progress: Progress,
): Installer {
  return async (target, workFolder) => {
    const dispatcher = new PerOrigin(options.dispatcherFor)
    const assets = chooseAssets(await listArchives(env, dispatcher), choice, process.arch)
    for (const { name, size, digest, browser_download_url: url } of assets) {
      const [, sha256] = /^sha256:([\da-f]{64})$/.exec(digest ?? "") ?? []
      if (!sha256) throw new SetupError(`${name} has no published digest, so it cannot be checked. ${ADVICE}`)
      const [archive, show] = [join(workFolder, name), progress(`Downloading ${name}`)]
      const file = { path: name, size, sha256, version: sha256 }
      const openFile = (from: number): Promise<Response> => get(url, dispatcher, headersFrom(from))
      await download(openFile, file, archive, (done) => show(done, size))
      // A tar file holds one folder, and a zip file holds that folder's files.
      const layout = name.endsWith(".zip") ? [] : ["--strip-components=1", "--no-same-owner"]
      await runTool(TAR, ["-xf", archive, "-C", target, ...layout])
    }
  }
}
