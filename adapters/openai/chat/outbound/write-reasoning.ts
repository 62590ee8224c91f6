import type { Losses } from "../../../internal/losses.js"
import { COMMON_EFFORTS, effortOf } from "../../../internal/reasoning.js"
import type { InternalRequest, Reasoning } from "../../../internal/request.js"
import type { Settings } from "../../../internal/settings.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { RequestBody } from "../types.js"

type Fields = Partial<RequestBody>
type Control = NonNullable<Quirks["reasoning_control"]>

const REASONING_CONTROLS: Record<Control, (reasoning: Reasoning, settings: Settings) => Fields | undefined> =
  {
    none: () => undefined,
    reasoning_effort: (reasoning): Fields => ({
      reasoning_effort: reasoning.enabled === false ? "none" : effortOf(reasoning, COMMON_EFFORTS),
    }),
    reasoning: ({ enabled, effort, budget }): Fields => ({
      reasoning: { enabled, max_tokens: budget, effort: budget ? undefined : effort },
    }),
    thinking: (reasoning): Fields =>
      reasoning.enabled === false
        ? { thinking: { type: "disabled" } }
        : { thinking: { type: "enabled" }, reasoning_effort: effortOf(reasoning, ["low", "high", "max"]) },
    chat_template_kwargs: (reasoning, { templateArguments }): Fields => ({
      chat_template_kwargs: { ...templateArguments, enable_thinking: reasoning.enabled ?? true },
      reasoning_effort: reasoning.enabled === false ? undefined : effortOf(reasoning, COMMON_EFFORTS),
    }),
  }

export function writeReasoning(
  { reasoning, settings }: InternalRequest,
  quirks: Quirks,
  losses: Losses,
): Fields | undefined {
  if (!reasoning) return undefined
  const control = quirks.reasoning_control ?? "reasoning_effort"
  if (control === "none") losses.add("reasoning", "dropped", "unsupported-setting")
  else if (reasoning.enabled !== false && reasoning.budget && control !== "reasoning") {
    losses.add("reasoning", "changed", "unsupported-setting")
  }
  return REASONING_CONTROLS[control](reasoning, settings)
}
