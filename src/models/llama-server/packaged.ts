import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { SetupError } from "../../config/errors.js"

const SYSTEMS: Partial<Record<NodeJS.Platform, string>> = { darwin: "mac", win32: "win" }

/** The name that node-llama-cpp's packages have for this platform, such as `linux-x64`. */
function platformName(): string {
  const system = SYSTEMS[process.platform] ?? process.platform
  const name = `${system}-${process.arch === "arm" ? "armv7l" : process.arch}`
  return name === "mac-arm64" ? "mac-arm64-metal" : name
}

/** The folder of libraries in one of this platform's packages, if it is installed. */
export function packagedFolder(variant: "" | "-cuda" | "-cuda-ext" | "-vulkan" = ""): string | undefined {
  const name = platformName() + variant
  try {
    const { resolve } = createRequire(createRequire(import.meta.url).resolve("node-llama-cpp"))
    const bins = join(dirname(resolve(`@node-llama-cpp/${name}`)), "..", "bins")
    return variant === "-cuda-ext" ? join(bins, `${platformName()}-cuda`, "fallback") : join(bins, name)
  } catch {
    return undefined
  }
}

/** The folder of llama.cpp's own libraries, its CPU backends and, on a Mac, Metal. */
export function requirePackagedFolder(): string {
  const folder = packagedFolder()
  if (folder) return folder
  throw new SetupError(
    `The package @node-llama-cpp/${platformName()}, which holds llama.cpp, is not installed. ` +
      "Install Dragoman again on this machine, without --omit=optional.",
  )
}
