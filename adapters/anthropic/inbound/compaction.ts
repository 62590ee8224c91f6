import type {
  BetaCompactionBlock,
  BetaCompactionContentBlockDelta,
} from "@anthropic-ai/sdk/resources/beta/messages"
import * as z from "zod"
import { applySummary, hasSummary } from "../../compaction/apply-summary.js"
import type { Compactor } from "../../compaction/compactor.js"
import type { ClearResultsEdit, ContextEdits, SummarizeEdit, Summary } from "../../internal/context-edits.js"
import { extraOf } from "../../internal/extra.js"
import type { Message } from "../../internal/request.js"
import { spelling } from "../../internal/spelling.js"
import { openCapsule, packCapsule } from "../../seals/capsule.js"
import { isObject, type JsonObject, omit } from "../../util/json.js"
import { check, checkOptional, integer, opt, typedObject } from "../../util/validate.js"
import { ANTHROPIC } from "../protocol.js"
import { writeUsage } from "../usage.js"

/** Anthropic's own defaults. */
const DEFAULTS = { summarizeAt: 150_000, clearAt: 100_000, keep: 3 }

const amount = opt(z.object({ type: opt(z.string()), value: integer.min(0) }))
const names = z.array(z.string())
const schemas = {
  management: z.object({ edits: opt(z.array(typedObject)) }),
  summarize: z.object({
    trigger: amount,
    instructions: opt(z.string()),
    pause_after_compaction: opt(z.boolean()),
  }),
  clear: z.object({
    trigger: amount,
    keep: amount,
    clear_at_least: amount,
    exclude_tools: opt(names),
    clear_tool_inputs: opt(z.union([z.boolean(), names], "expected a boolean or a list of names")),
  }),
}

// Each edit's type ends in the date of its version.
const summarizes = ({ type }: { type: string }): boolean => type.startsWith("compact_")
const clears = ({ type }: { type: string }): boolean => type.startsWith("clear_tool_uses_")

function editsOf(management: unknown): z.infer<typeof typedObject>[] {
  return checkOptional(schemas.management, management, "context_management")?.edits ?? []
}

function parseSummarize(edit: unknown, path: string): SummarizeEdit {
  const { trigger, instructions, pause_after_compaction = false } = check(schemas.summarize, edit, path)
  return { threshold: trigger?.value ?? DEFAULTS.summarizeAt, pause: pause_after_compaction, instructions }
}

function parseClear(edit: unknown, path: string): ClearResultsEdit {
  const { trigger, keep, clear_at_least, exclude_tools, clear_tool_inputs } = check(schemas.clear, edit, path)
  return {
    threshold: {
      unit: trigger?.type === "tool_uses" ? "calls" : "tokens",
      value: trigger?.value ?? DEFAULTS.clearAt,
    },
    keep: keep?.value ?? DEFAULTS.keep,
    leastTokens: clear_at_least?.value,
    exceptTools: exclude_tools,
    arguments: clear_tool_inputs,
  }
}

export function parseContextEdits(wire: JsonObject, messages: readonly Message[]): ContextEdits | undefined {
  let edits: ContextEdits | undefined = messages.some(hasSummary) ? {} : undefined
  for (const [at, edit] of editsOf(wire.context_management).entries()) {
    const path = `context_management.edits[${at}]`
    if (summarizes(edit)) edits = { ...edits, summarize: parseSummarize(edit, path) }
    if (clears(edit)) edits = { ...edits, clearResults: parseClear(edit, path) }
  }
  if (wire.compaction == null) return edits
  const { instructions } = check(schemas.summarize, wire.compaction, "compaction")
  return { ...edits, summarize: { pause: true, instructions } }
}

/** A block without content stands for a compaction that failed, and replaces nothing. */
export function readSummary({ type, content }: JsonObject): Summary | undefined {
  return type === "compaction" && typeof content === "string" && content ? { text: content } : undefined
}

/** Replaces the turns before a summary that we wrote, which no provider could read. Anthropic's own summaries stay. */
export function applyOwnSummary(messages: Message[]): Message[] {
  const isOwn = ({ parts }: Message): boolean =>
    parts.some(
      (part) => part.type === "native" && part.summary && openCapsule(String(part.value.encrypted_content)),
    )
  const end = messages.findLastIndex(isOwn) + 1
  return end === 0 ? messages : [...applySummary(messages.slice(0, end)), ...messages.slice(end)]
}

export const compactor: Compactor = {
  withoutEdits(request) {
    const { extra } = request
    if (!extra) return request
    const management = extra.fields.context_management
    const edits = editsOf(management).filter((edit) => !summarizes(edit) && !clears(edit))
    const fields = {
      ...omit(extra.fields, ["compaction"]),
      context_management: isObject(management) && edits.length > 0 ? { ...management, edits } : undefined,
    }
    return { ...request, extra: { ...extra, fields } }
  },
  writeSummary(summary, losses) {
    // The summary is in the clear, so the capsule only marks the block as ours.
    const filled = { content: summary.text, encrypted_content: packCapsule({}, losses) }
    const empty = { type: "compaction", content: "", encrypted_content: null } satisfies BetaCompactionBlock
    return {
      part: { type: "native", protocol: ANTHROPIC, name: empty.type, value: empty, summary },
      events: [{ type: "compaction_delta", ...filled } satisfies BetaCompactionContentBlockDelta],
      value: { ...empty, ...filled },
    }
  },
  paused: {
    reason: "stop",
    extra: extraOf(ANTHROPIC, {}, { spellings: { finish: spelling({ stop_reason: "compaction" }, "stop") } }),
  },
  writeUsage(summary, answer) {
    const iterations = [
      { ...writeUsage(summary), type: "compaction" },
      ...(answer ? [{ ...writeUsage(answer), type: "message" }] : []),
    ]
    const own = answer?.extra?.protocol === ANTHROPIC ? answer.extra.fields : undefined
    return { inputTokens: 0, outputTokens: 0, ...answer, extra: extraOf(ANTHROPIC, { ...own, iterations }) }
  },
}
