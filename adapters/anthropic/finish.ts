import type { StopReason } from "@anthropic-ai/sdk/resources/messages"
import { extraOf, withExtra } from "../internal/extra.js"
import { type Finish, type FinishReason, replayFinish } from "../internal/response.js"
import { spelling } from "../internal/spelling.js"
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

const REASONS: Record<string, FinishReason> = {
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "content-filter",
} satisfies Partial<Record<StopReason, FinishReason>>

/**
 * No spelling is kept for these stop reasons: `writeFinish` derives them from the finish's reason and stop
 * sequence.
 */
const DERIVED = ["end_turn", "tool_use", "stop_sequence"]

export function readFinish(
  name: string,
  stopSequence: string | null | undefined,
  fields: JsonObject,
): Finish {
  const reason = lookup(REASONS, name) ?? "stop"
  const finish = DERIVED.includes(name) ? undefined : spelling({ stop_reason: name }, reason)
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
