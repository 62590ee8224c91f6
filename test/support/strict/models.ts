// What real models refuse, from their providers' documentation and from recorded refusals. It is written apart from
// the catalogue, so that it checks the catalogue and does not repeat it.

const LEVELS = ["low", "medium", "high"]
const ALL_LEVELS = [...LEVELS, "xhigh", "max"]

const claude = (more) => ({
  vendor: "anthropic",
  cap: 128_000,
  efforts: ALL_LEVELS,
  thinking: ["adaptive", "disabled"],
  ...more,
})
const gpt = (efforts, more = {}) => ({ vendor: "openai", cap: 128_000, efforts, ...more })
const gemini = (more) => ({ vendor: "google", ...more })

export const MODELS = {
  "claude-haiku-4-5": claude({
    cap: 64_000,
    efforts: [],
    thinking: ["enabled", "disabled"],
    samples: true,
    prefill: true,
  }),
  "claude-sonnet-4-6": claude({
    efforts: [...LEVELS, "max"],
    thinking: ["adaptive", "enabled", "disabled"],
    samples: true,
  }),
  "claude-opus-4-6": claude({
    efforts: [...LEVELS, "max"],
    thinking: ["adaptive", "enabled", "disabled"],
    samples: true,
  }),
  "claude-opus-4-8": claude({ lateSystem: true }),
  "claude-sonnet-5": claude({}),
  "claude-opus-5": claude({ lateSystem: true }),
  "claude-opus-5-5": claude({ thinking: ["adaptive"], neverForced: true, lateSystem: true }),
  "claude-fable-5-1": claude({ thinking: ["adaptive"], neverForced: true, lateSystem: true }),

  "gpt-4.1": gpt([], { cap: 32_768, usual: "none" }),
  "gpt-5-mini": gpt(["minimal", ...LEVELS]),
  "gpt-5.1": gpt(["none", ...LEVELS], { usual: "none" }),
  "gpt-5.6-sol": gpt(["none", ...ALL_LEVELS]),
  "gpt-6-astra": gpt(ALL_LEVELS),

  "gemini-2.5-flash": gemini({ budgets: [0, 24_576] }),
  "gemini-2.5-pro": gemini({ budgets: [128, 32_768] }),
  "gemini-3.1-pro-preview": gemini({ budgets: [128, 32_768], levels: LEVELS }),
  "gemini-flash-latest": gemini({ budgets: [0, 32_768], levels: ["minimal", ...LEVELS] }),

  "deepseek-v4-flash": { vendor: "deepseek" },
  "deepseek-v4-pro": { vendor: "deepseek", blind: true },
  "openai/gpt-oss-120b": { vendor: "groq", cap: 65_536, efforts: LEVELS },
  "gpt-oss-120b": { vendor: "cerebras", efforts: LEVELS },
  "mistral-small-latest": { vendor: "mistral", efforts: ["none", "high"] },
  "ministral-8b-latest": { vendor: "mistral", efforts: [] },
  "grok-4.3": { vendor: "xai" },
  "Qwen/Qwen3.5-9B": { vendor: "vllm" },
  "llama3.2:3b": { vendor: "ollama", blind: true },
}

/** A dated snapshot refuses what its model does. Any other name is held only to its protocol's rules. */
export const modelNamed = (name = "") => MODELS[name.replace(/-(\d{8}|\d{4}-\d\d-\d\d)$/, "")]

/** A schema and the schemas inside it. */
export function* schemasIn(schema) {
  if (typeof schema !== "object" || schema === null) return
  yield schema
  const { properties, $defs, items, anyOf = [], oneOf = [], allOf = [] } = schema
  for (const inner of [...Object.values({ ...properties, ...$defs }), items, ...anyOf, ...oneOf, ...allOf])
    yield* schemasIn(inner)
}

export const unknownKeys = (object, known) =>
  Object.keys(object).filter((key) => !known.split(/\s+/).includes(key))
