import type { CompactedResponse, ResponseCompactionItem } from "openai/resources/responses/responses"
import * as z from "zod"
import type { Compactor } from "../../../compaction/compactor.js"
import type { ContextEdits, Summary } from "../../../internal/context-edits.js"
import { invalid } from "../../../internal/errors.js"
import type { Part } from "../../../internal/parts.js"
import { openCapsule, packCapsule } from "../../../seals/capsule.js"
import { asList, isObject, type JsonObject, omit } from "../../../util/json.js"
import { checkOptional, integer, opt } from "../../../util/validate.js"
import { verbatim } from "../../../util/vendor-types.js"
import { RESPONSES } from "../protocol.js"
import type { ReplyBody } from "../types.js"
import { writeUsage } from "../usage.js"
import { itemId, newResponseId } from "./ids.js"

export const COMPACT_PATH = "/v1/responses/compact"
/** As the last input item, it asks for a response that holds one compaction item and nothing else. */
export const TRIGGER = "compaction_trigger"
/** In tokens, for a `context_management` entry with no threshold. It is lowered for a model with a smaller window. */
const DEFAULT_THRESHOLD = 200_000

export type CompactedBody = Pick<CompactedResponse, keyof CompactedResponse>

const managementSchema = z.array(z.object({ type: z.string(), compact_threshold: opt(integer.min(0)) }))

export function parseContextEdits(management: unknown, items: readonly unknown[]): ContextEdits | undefined {
  const last = items.at(-1)
  if (isObject(last) && last.type === TRIGGER) return { summarize: { pause: true, keepsUser: true } }
  const entries = checkOptional(managementSchema, management, "context_management")
  const entry = entries?.find(({ type }) => type === "compaction")
  return entry && { summarize: { threshold: entry.compact_threshold ?? DEFAULT_THRESHOLD, pause: false } }
}

/** The summary in a compaction item of ours. Only OpenAI can read its own. */
export function readSummary({ type, encrypted_content }: JsonObject, path: string): Summary | undefined {
  const capsule = String(type).includes("compaction") ? openCapsule(String(encrypted_content)) : undefined
  if (capsule && !capsule.summary) throw invalid(`${path}.encrypted_content`, "is damaged")
  return capsule?.summary
}

/** The reply of the compact route. Its output is the input of the client's next request. */
export function writeCompacted(response: ReplyBody, input: readonly JsonObject[]): CompactedBody {
  const items = asList<JsonObject>(verbatim(response.output)).filter(({ type }) => type === "compaction")
  // OpenAI's item relies on the user's messages staying beside it. A summary of ours covers them too.
  const isOwn = items.some(({ encrypted_content }) => openCapsule(String(encrypted_content)))
  const roles: unknown[] = isOwn ? ["system", "developer"] : ["system", "developer", "user"]
  const retained = input.filter(({ type, role }) => type === "additional_tools" || roles.includes(role))
  const usage = response.usage ?? writeUsage({ inputTokens: 0, outputTokens: 0 })
  const { id, created_at = 0 } = response
  return {
    id: String(id),
    object: "response.compaction",
    created_at,
    output: verbatim([...retained, ...items]),
    usage,
  }
}

export const compactor: Compactor = {
  withoutEdits({ extra, ...request }) {
    const isTrigger = (part: Part): boolean => part.type === "native" && part.name === TRIGGER
    const messages = request.messages.flatMap((message) => {
      const parts = message.parts.filter((part) => !isTrigger(part))
      return parts.length > 0 || message.parts.length === 0 ? { ...message, parts } : []
    })
    return {
      ...request,
      messages,
      extra: extra && { ...extra, fields: omit(extra.fields, ["context_management"]) },
    }
  },
  writeSummary(summary, losses) {
    const value = {
      type: "compaction",
      id: itemId("cmp", newResponseId(), 0),
      encrypted_content: packCapsule({ summary }, losses),
    } satisfies ResponseCompactionItem
    return {
      part: { type: "native", protocol: RESPONSES, name: value.type, value, summary },
      events: [],
      value,
    }
  },
  paused: { reason: "stop" },
  // Clients take `input_tokens` for the size of their context, so an answer's is not added to the summary's.
  writeUsage: (summary, answer) => answer ?? summary,
}
