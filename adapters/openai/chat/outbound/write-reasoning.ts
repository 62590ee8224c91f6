import type { Losses } from "../../../internal/losses.js"
import { COMMON_EFFORTS, effortOf, effortToSend } from "../../../internal/reasoning.js"
import type { InternalRequest, Reasoning } from "../../../internal/request.js"
import type { Settings } from "../../../internal/settings.js"
import { replay } from "../../../internal/spelling.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { JsonObject } from "../../../util/json.js"
import { CHAT } from "../../shared/protocol.js"
import type { RequestBody } from "../types.js"

type Fields = Partial<RequestBody>
type Control = NonNullable<Quirks["reasoning_control"]>

/** The fields in which a Chat client can control thinking, apart from `chat_template_kwargs`. */
const REASONING_FIELDS = ["reasoning_effort", "reasoning", "thinking", "enable_thinking"]

interface ControlRule {
  /** Which of the client's fields the provider reads. */
  reads: string[]
  write(reasoning: Reasoning, quirks: Quirks, settings: Settings): Fields | undefined
}

const REASONING_CONTROLS: Record<Control, ControlRule> = {
  none: { reads: [], write: () => undefined },
  reasoning_effort: {
    reads: ["reasoning_effort"],
    write: (reasoning, quirks): Fields => ({
      reasoning_effort: reasoning.enabled === false ? "none" : effortToSend(reasoning, quirks),
    }),
  },
  reasoning: {
    reads: ["reasoning", "reasoning_effort"],
    write: ({ enabled, effort, budget }): Fields => ({
      reasoning: { enabled, max_tokens: budget, effort: budget ? undefined : effort },
    }),
  },
  thinking: {
    reads: ["thinking", "reasoning_effort"],
    write: (reasoning, { efforts = ["low", "high", "max"] }): Fields =>
      reasoning.enabled === false
        ? { thinking: { type: "disabled" } }
        : { thinking: { type: "enabled" }, reasoning_effort: effortOf(reasoning, efforts) },
  },
  chat_template_kwargs: {
    reads: REASONING_FIELDS,
    write: (reasoning, { efforts = COMMON_EFFORTS }, { templateArguments }): Fields => ({
      chat_template_kwargs: { ...templateArguments, enable_thinking: reasoning.enabled ?? true },
      reasoning_effort: reasoning.enabled === false ? undefined : effortOf(reasoning, efforts),
    }),
  },
}

/** Whether the provider reads the client's thinking fields. Without `reasoning_control`, it is assumed to. */
function understands(own: JsonObject, { reasoning_control: control, known_fields }: Quirks): boolean {
  const sent = Object.keys(own).filter((field) => own[field] !== undefined)
  const usual = sent.filter((field) => REASONING_FIELDS.includes(field))
  if (known_fields && usual.length < sent.length) return false
  if (control === "thinking" && own.reasoning_effort === "none") return false
  return !control || usual.every((field) => REASONING_CONTROLS[control].reads.includes(field))
}

export function writeReasoning(
  { reasoning, settings, extra }: InternalRequest,
  quirks: Quirks,
  losses: Losses,
): Fields | undefined {
  const own = replay(CHAT, extra, "reasoning", reasoning)
  if (own && understands(own, quirks)) return own
  if (!reasoning) return undefined
  const control = quirks.reasoning_control ?? "reasoning_effort"
  if (control === "none") losses.add("reasoning", "dropped", "unsupported-setting")
  else if (reasoning.enabled !== false && reasoning.budget && control !== "reasoning") {
    losses.add("reasoning", "changed", "unsupported-setting")
  }
  return REASONING_CONTROLS[control].write(reasoning, quirks, settings)
}
