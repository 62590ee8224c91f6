import { programName, protocolOf } from "../config/command.js"
import { PRESETS } from "../config/presets.js"
import type { CommandModelConfig } from "../config/schema.js"
import { flagValue } from "./command-line.js"

/**
 * How keys are kept out of each other's cached prompts.
 * - `salt`: each request names its key in `cache_salt`.
 * - `slots`: each request names a slot of llama-server, and reuse is off when that slot's key changes.
 * - `restart`: the server is started again when the key changes.
 */
export type Isolation = "salt" | "slots" | "restart" | "none"

/** llama-server's cache in RAM would move one key's prompt into another key's slot. */
export const NO_RAM_CACHE = { LLAMA_ARG_CACHE_RAM: "0" }

export function isolationOf(config: CommandModelConfig): Isolation {
  const { command, env = {}, pass_env = [], preset = "", quirks } = config
  if (config.share_cache) return "none"
  if (protocolOf(config) !== "openai-chat") return "restart"
  if ((quirks?.accepts ?? PRESETS[preset]?.quirks?.accepts)?.includes("cache_salt")) return "salt"
  // A flag beats `NO_RAM_CACHE`, and a wrapper such as `docker run` would not pass that variable on.
  const keepsRamCache = ["--cache-ram", "-cram"].some((flag) => (flagValue(command, flag) ?? "0") !== "0")
  // llama-server chooses the slot itself for embedding and reranking, so slots cannot keep keys apart then.
  const settings = [...command, ...Object.keys(env), ...pass_env]
  const embeds = settings.some((word) => /^(--|LLAMA_ARG_)(embedding|rerank)/i.test(word))
  return programName(command) === "llama-server" && !keepsRamCache && !embeds ? "slots" : "restart"
}
