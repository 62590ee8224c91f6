import type { StopReason } from "@aws-sdk/client-bedrock-runtime"
import { extraOf, withExtra } from "../internal/extra.js"
import { type Finish, type FinishReason, replayFinish } from "../internal/response.js"
import { spelling } from "../internal/spelling.js"
import { readReason } from "../shared/finish.js"
import { isObject } from "../util/json.js"
import { BEDROCK } from "./protocol.js"

const NAMES: Record<FinishReason, StopReason> = {
  stop: "end_turn",
  length: "max_tokens",
  "tool-calls": "tool_use",
  "content-filter": "content_filtered",
}

interface WireFinish {
  stopReason: StopReason | undefined
  additionalModelResponseFields?: unknown
}

export function readFinish({ stopReason = "end_turn", additionalModelResponseFields }: WireFinish): Finish {
  const sequence = isObject(additionalModelResponseFields) && additionalModelResponseFields.stop_sequence
  // No spelling is kept for these two, since `writeFinish` derives them from whether the reply has a tool call.
  const derived = stopReason === "end_turn" || stopReason === "tool_use"
  const reason = readReason(stopReason)
  const spellings = { finish: derived ? undefined : spelling({ stopReason }, reason) }
  return {
    reason,
    stopSequence: typeof sequence === "string" ? sequence : undefined,
    extra: extraOf(BEDROCK, { additionalModelResponseFields }, { spellings }),
  }
}

export function writeFinish(finish: Finish): WireFinish {
  const { reason, stopSequence, extra } = finish
  const stopReason = reason === "stop" && stopSequence !== undefined ? "stop_sequence" : NAMES[reason]
  return withExtra<WireFinish>(BEDROCK, { stopReason, ...replayFinish(BEDROCK, finish) }, extra)
}
