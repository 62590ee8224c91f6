import type { Quirks } from "../../adapters/transform/quirks.js"
import { type Entry, effortsOf, thinksOf } from "./read-facts.js"

// Turns the sources' flags into quirks. Rules that no source has a flag for are from the vendor's documentation.

const SAMPLING = ["temperature", "top_p", "top_k"]
const NOT_WITH_REASONING = ["stop", "presence_penalty", "frequency_penalty", "logit_bias"]

function refused({ pi, lite }: Entry): string[] {
  return [
    ...(lite?.supports_sampling_params === false || pi?.compat?.supportsTemperature === false
      ? SAMPLING
      : []),
    ...(lite?.supports_logprobs === false ? ["logprobs"] : []),
    ...(lite?.supports_function_calling === false && !pi ? ["tools"] : []),
  ]
}

function anyModel(entry: Entry): Quirks {
  const thinks = thinksOf(entry)
  return {
    rejects: refused(entry),
    // LiteLLM leaves out flags that it does not know, so its silence alone does not show that a model cannot think.
    thinks: thinks === "never" && !entry.pi ? undefined : thinks,
    efforts: thinks === "never" ? undefined : effortsOf(entry),
    json_schema: entry.lite?.supports_response_schema === false ? false : undefined,
  }
}

function claude(entry: Entry): Quirks {
  const { pi, lite } = entry
  const adaptive = lite?.supports_adaptive_thinking ?? pi?.compat?.forceAdaptiveThinking
  const thinks = thinksOf(entry)
  const lateSystem = pi ? pi.compat?.supportsMidConvoSystemMessages : lite?.supports_mid_conversation_system
  const usualEfforts: Quirks["efforts"] = lite?.supports_output_config ? ["low", "medium", "high"] : undefined
  return {
    rejects: refused(entry),
    thinks: thinks === "by_default" && !lite?.thinking_on_by_default ? "on_request" : thinks,
    thinking: adaptive ? (lite?.supports_legacy_thinking ? undefined : "effort") : "budget",
    efforts: effortsOf(entry)?.filter((effort) => effort !== "minimal") ?? usualEfforts,
    forced_tools: lite?.supports_forced_tool_use === false ? "never" : undefined,
    prefill: adaptive ? false : undefined,
    late_system: lateSystem ? undefined : false,
    one_sampler: true,
    auto_cache: "marks",
  }
}

function gpt(entry: Entry, id: string): Quirks {
  const thinks = /-chat/.test(id) ? undefined : thinksOf(entry)
  const quirks = { ...anyModel(entry), thinks }
  if (thinks === "never")
    return { ...quirks, json_schema: entry.lite?.supports_response_schema || entry.pi ? undefined : false }
  return {
    ...quirks,
    max_tokens_field: "max_completion_tokens",
    rejects: [...refused(entry), ...NOT_WITH_REASONING],
    rejects_while_thinking: ["temperature", "top_p", "logprobs"],
  }
}

function gemini25(entry: Entry, id: string): Quirks {
  const shared: Quirks = { rejects: refused(entry), thinking: "budget", json_with_tools: false }
  if (/pro/.test(id)) return { ...shared, thinks: "always", min_budget: 128, max_budget: 32_768 }
  if (/lite/.test(id)) return { ...shared, thinks: "on_request", min_budget: 512, max_budget: 24_576 }
  return { ...shared, thinks: "by_default", max_budget: 24_576 }
}

/** Mistral's API thinks only when it is sent an effort, unless the model cannot stop. */
function mistral(entry: Entry): Quirks {
  const quirks = anyModel(entry)
  return quirks.thinks === "by_default" && quirks.efforts ? { ...quirks, thinks: "on_request" } : quirks
}

/** The first row that matches an id says how its flags are read. */
const FAMILIES: [id: RegExp, read: (entry: Entry, id: string) => Quirks][] = [
  [/claude/, claude],
  [/^(gpt-(\d|daybreak)|o\d|chat-latest)/, gpt],
  [/^gemini-2\.5/, gemini25],
  [/^(mistral|magistral|devstral)-/, mistral],
  [/^deepseek-(chat|coder)$/, (entry) => ({ ...anyModel(entry), thinks: "on_request" })],
]

export function quirksOf(id: string, entry: Entry): Quirks {
  const [, read = anyModel] = FAMILIES.find(([pattern]) => pattern.test(id)) ?? []
  return read(entry, id)
}
