import type { WireRequest } from "../wire.js"

export function isVsCode({ header }: WireRequest): boolean {
  return header?.("user-agent")?.startsWith("GitHubCopilotChat/") ?? false
}

/** OpenAI's official SDKs, in any language and for Azure too. */
export function isOpenAISdk({ header }: WireRequest): boolean {
  return /OpenAI\w*\//.test(header?.("user-agent") ?? "")
}
