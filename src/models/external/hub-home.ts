import { readFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import type { Environment } from "../../config/environment.js"

// What Hugging Face's own tools keep on this machine. The variables are theirs, and mean the same here.

export interface HubToken {
  value: string
  /** The variable or the file that holds it, for messages. */
  origin: string
}

function hubHome(env: Environment): string {
  return env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface")
}

export function hubCacheFolder(env: Environment): string {
  return env.HF_HUB_CACHE || join(hubHome(env), "hub")
}

/** Drops what an editor adds, such as a byte order mark. `fetch` would refuse that, and quote the token. */
function tokenIn(text: string, origin: string): HubToken | undefined {
  const value = text.replace(/[^!-~]/g, "")
  return value ? { value, origin } : undefined
}

function loginToken(env: Environment): HubToken | undefined {
  if (/^(1|on|yes|true)$/i.test(env.HF_HUB_DISABLE_IMPLICIT_TOKEN ?? "")) return undefined
  const path = env.HF_TOKEN_PATH || join(hubHome(env), "token")
  try {
    return tokenIn(readFileSync(path, "utf8"), path)
  } catch {
    return undefined
  }
}

/** The token in `HF_TOKEN`, or else the one that `hf auth login` stored. */
export function hubToken(env: Environment): HubToken | undefined {
  return tokenIn(env.HF_TOKEN ?? "", "HF_TOKEN") ?? loginToken(env)
}
