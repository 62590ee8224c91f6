import { existsSync } from "node:fs"
import { join } from "node:path"
import { PEERS } from "../test/support/processes.js"

/** Where scripts/fetch-bench-models puts a model. */
export function smolLm(size: "135M" | "1.7B"): string {
  const name = `SmolLM2-${size}-Instruct`
  return join(PEERS, "home/models/HuggingFaceTB", name, `${name}-Q8_0.gguf`)
}

/** The llama-server that scripts/build-native-server has built for this machine. */
export function nativeLlamaServer(): string {
  const path = join(PEERS, "native/llama-server")
  if (!existsSync(path)) throw new Error(`${path} is missing. Run scripts/build-native-server.`)
  return path
}

/** What a server needs of the benchmark's environment to find a GPU's libraries. */
export const GPU_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => /^(PATH|LD_LIBRARY_PATH|(VK|CUDA|GGML)_\w+)$/.test(name)),
) as Record<string, string>
