import { homedir } from "node:os"
import { resolve } from "node:path"
import { SetupError } from "../config/errors.js"

export type HubSource = { kind: "hub"; repo: string; tag?: string }
export type Source = HubSource | { kind: "ollama"; name: string } | { kind: "disk"; path: string }

/** No part can be `..`, since a repository's name becomes a folder's. */
const HUB_SOURCE =
  /^hf:(?<repo>\w[\w.-]*\/\w[\w.-]*)(?::(?<tag>\w[\w.-]*)|\/(?:[\w.-]+\/)*(?<file>\w[\w.-]*\.gguf))?$/

export const isHubSource = (text: string): boolean => HUB_SOURCE.test(text)

function expandPath(path: string, base: string): string {
  return resolve(base, path.replace(/^~(?=$|[\\/])/, homedir()))
}

/** A relative path starts from `base`. */
export function parseSource(text: string, base: string): Source {
  if (text.startsWith("ollama:")) return { kind: "ollama", name: text.slice("ollama:".length) }
  if (!/^(hf:|https?:)/.test(text)) return { kind: "disk", path: expandPath(text, base) }
  const { repo, tag, file } = HUB_SOURCE.exec(text)?.groups ?? {}
  if (!repo)
    throw new SetupError(
      `"${text}" is not a model source. Write hf:owner/repository, hf:owner/repository:Q4_K_M, ollama:name, or a path.`,
    )
  return { kind: "hub", repo, tag: tag ?? file }
}

export function sourceText(source: Source): string {
  if (source.kind === "ollama") return `ollama:${source.name}`
  return source.kind === "disk" ? source.path : `hf:${source.repo}${source.tag ? `:${source.tag}` : ""}`
}
