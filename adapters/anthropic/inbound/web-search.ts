import type { ServerToolUseBlock, WebSearchToolResultBlock } from "@anthropic-ai/sdk/resources/messages"
import * as z from "zod"
import { extraOf } from "../../internal/extra.js"
import type { SearchDialect, SearchOutcome } from "../../search/web-search.js"
import { base64ToText, textToBase64 } from "../../util/base64.js"
import { isObject, unlessBlank } from "../../util/json.js"
import { check, opt } from "../../util/validate.js"
import { ANTHROPIC } from "../protocol.js"

/** Marks an `encrypted_content` of ours, and its format's version. The rest is the result's snippet in base64. */
const SNIPPET = "DGS1"
const CALLER = { type: "direct" } as const

const toolSchema = z.object({
  max_uses: opt(z.int().positive()),
  allowed_domains: opt(z.array(z.string())),
  blocked_domains: opt(z.array(z.string())),
})

function callBlock(id: string, input: object): ServerToolUseBlock {
  return { type: "server_tool_use", id, name: "web_search", input, caller: CALLER }
}

function writeContent(outcome: SearchOutcome): WebSearchToolResultBlock["content"] {
  if (outcome.type === "failure") return { type: "web_search_tool_result_error", error_code: outcome.code }
  return outcome.results.map(({ title, url, snippet }) => ({
    type: "web_search_result",
    title,
    url,
    encrypted_content: SNIPPET + textToBase64(snippet),
    page_age: null,
  }))
}

/** Only Anthropic can read its own results' text, so another model gets their titles and URLs. */
function readContent(content: unknown): SearchOutcome {
  if (!Array.isArray(content))
    return { type: "failure", code: "unavailable", reason: String(isObject(content) && content.error_code) }
  const results = content.filter(isObject).map(({ title, url, encrypted_content }) => {
    const sealed = String(encrypted_content)
    const snippet = sealed.startsWith(SNIPPET) ? base64ToText(sealed.slice(SNIPPET.length)) : ""
    return { title: String(title ?? ""), url: String(url), snippet: snippet ?? "" }
  })
  return { type: "results", results }
}

export const anthropicSearch: SearchDialect = {
  idPrefix: "srvtoolu_dgm",
  readTool({ name, value }) {
    if (!name.startsWith("web_search_")) return undefined
    const { max_uses, allowed_domains = [], blocked_domains = [] } = check(toolSchema, value, `tools.${name}`)
    return { maxUses: max_uses, allowedDomains: allowed_domains, blockedDomains: blocked_domains }
  },
  writeTool({ maxUses, allowedDomains, blockedDomains }) {
    const value = {
      type: "web_search_20250305",
      name: "web_search",
      max_uses: maxUses,
      allowed_domains: unlessBlank(allowedDomains),
      blocked_domains: unlessBlank(blockedDomains),
    }
    // Anthropic takes one list or the other.
    return value.allowed_domains && value.blocked_domains ? undefined : { name: value.type, value }
  },
  begin: (id, query) => ({
    part: { name: "server_tool_use", value: { ...callBlock(id, {}) } },
    events: [{ type: "input_json_delta", partial_json: JSON.stringify({ query }) }],
  }),
  end({ id, query, outcome }) {
    const block: WebSearchToolResultBlock = {
      type: "web_search_tool_result",
      tool_use_id: id,
      content: writeContent(outcome),
      caller: CALLER,
    }
    return {
      events: [],
      value: { ...callBlock(id, { query }) },
      next: { name: block.type, value: { ...block } },
    }
  },
  readPart({ name, value }) {
    if (name === "web_search_tool_result")
      return { id: String(value.tool_use_id), outcome: readContent(value.content) }
    if (name !== "server_tool_use" || value.name !== "web_search") return undefined
    return { id: String(value.id), query: String((isObject(value.input) && value.input.query) || "") }
  },
  usageExtra(searches) {
    const web_search_requests = searches.filter(({ outcome }) => outcome.type === "results").length
    return extraOf(ANTHROPIC, { server_tool_use: { web_search_requests, web_fetch_requests: 0 } })
  },
}
