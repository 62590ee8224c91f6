import { execFileSync } from "node:child_process"
import { mkdtempSync, readdirSync, readFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

export interface PiRates {
  input: number
  output: number
  cacheRead: number
  cacheWrite: number
}

/** A model in pi-ai's data. */
export interface PiModel {
  id: string
  type: string
  input: string[]
  reasoning?: boolean
  contextWindow?: number
  maxTokens?: number
  /** `null` is a level that the model refuses. An absent level up to `high` is one that it takes. */
  thinkingLevelMap?: Record<string, string | null>
  cost: PiRates & { tiers?: (PiRates & { inputTokensAbove: number })[] }
  compat?: Record<string, unknown>
}

/** A model in LiteLLM's data. Its many `supports_*` flags and prices are read by name. */
export interface LiteModel extends Record<string, unknown> {
  litellm_provider?: string
  mode?: string
  max_input_tokens?: number
  max_output_tokens?: number
}

export interface Sources {
  versions: { pi: string; lite: string }
  pi(provider: string): PiModel[]
  lite: Record<string, LiteModel>
}

/** Downloads the newest release of each package, and reads its data. Nothing in them is installed or run. */
export function downloadSources(): Sources {
  const cwd = mkdtempSync(join(tmpdir(), "dragoman-catalog-"))
  const run = (command: string, ...args: string[]): string =>
    execFileSync(command, args, { cwd, encoding: "utf8", maxBuffer: 2 ** 28 }).trim()
  const readJson = (path: string) => JSON.parse(readFileSync(join(cwd, path), "utf8"))

  const version = run("npm", "view", "@earendil-works/pi-ai", "version")
  run("tar", "xzf", run("npm", "pack", "--silent", `@earendil-works/pi-ai@${version}`))
  run("pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", "litellm")
  const wheel = readdirSync(cwd).find((name) => name.endsWith(".whl")) ?? ""
  return {
    versions: { pi: version, lite: wheel.split("-")[1] ?? "" },
    pi: (provider) =>
      Object.values<Record<string, PiModel>>(readJson(`package/dist/providers/data/${provider}.json`))
        .flatMap(Object.values)
        .filter(({ type }) => type === "chat"),
    lite: JSON.parse(run("unzip", "-p", wheel, "litellm/model_prices_and_context_window_backup.json")),
  }
}
