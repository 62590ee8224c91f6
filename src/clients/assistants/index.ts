import { aider } from "./aider.js"
import type { Assistant } from "./assistant.js"
import { claude } from "./claude.js"
import { cline } from "./cline.js"
import { codex } from "./codex.js"
import { continueCli } from "./continue.js"
import { copilot } from "./copilot.js"
import { crush } from "./crush.js"
import { gemini } from "./gemini.js"
import { kilo, opencode } from "./opencode.js"
import { pi } from "./pi.js"
import { qwen } from "./qwen.js"

/** A new assistant needs only an entry here, for `launch`, `launch --print` and the inspector. */
export const ASSISTANTS: Record<string, Assistant> = {
  ...{ claude, codex, gemini, opencode, copilot },
  ...{ qwen, pi, crush, aider, cline, kilo, continue: continueCli },
}
