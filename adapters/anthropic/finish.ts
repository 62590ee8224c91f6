import type { BetaStopReason } from "@anthropic-ai/sdk/resources/beta/messages"
import type { StopReason } from "@anthropic-ai/sdk/resources/messages"
import { extraOf, withExtra } from "../internal/extra.js"
import { type Finish, type FinishReason, replayFinish } from "../internal/response.js"
import { spelling } from "../internal/spelling.js"
import { type AbnormalEnd, canDeliver, knownReason, unfinishedError } from "../shared/finish.js"
import type { ChoiceWriter } from "../stream/choice-writer.js"
import { assignDefined } from "../util/copy-with.js"
import { type JsonObject, lookup } from "../util/json.js"
import { ANTHROPIC } from "./protocol.js"
import type { ReplyFinish } from "./types.js"

const NAMES: Record<FinishReason, StopReason> = {
  stop: "end_turn",
  length: "max_tokens",
  "tool-calls": "tool_use",
  "content-filter": "refusal",
}

const ABNORMAL_ENDS: Record<string, AbnormalEnd> = {
  pause_turn: "paused",
  server_timeout: "paused",
  schema_enforcement_failed: "failed",
} satisfies Partial<Record<BetaStopReason, AbnormalEnd>>

/** The stop reasons that `writeFinish` cannot derive from a finish's reason and stop sequence. */
const SPELT: string[] = ["compaction", "model_context_window_exceeded"] satisfies BetaStopReason[]

/** Throws for an end that the client of `choice` could take for a success. */
export function readFinish(
  choice: ChoiceWriter,
  name: string,
  stopSequence: string | null | undefined,
  fields: JsonObject,
): Finish {
  const known = name === "compaction" ? "stop" : knownReason(name)
  if (!known && !canDeliver(lookup(ABNORMAL_ENDS, name) ?? "unknown", ANTHROPIC, choice))
    throw unfinishedError(name)
  const reason = known ?? "length"
  const finish = known && !SPELT.includes(name) ? undefined : spelling({ stop_reason: name }, reason)
  return {
    reason,
    stopSequence: stopSequence ?? undefined,
    extra: extraOf(ANTHROPIC, fields, { spellings: { finish } }),
  }
}

export function writeFinish(finish: Finish): ReplyFinish {
  const { reason, stopSequence, extra } = finish
  const bySequence = reason === "stop" && stopSequence !== undefined
  const wire: ReplyFinish = {
    stop_reason: bySequence ? "stop_sequence" : NAMES[reason],
    stop_sequence: bySequence ? stopSequence : null,
  }
  return withExtra(ANTHROPIC, assignDefined(wire, replayFinish(ANTHROPIC, finish)), extra)
}
