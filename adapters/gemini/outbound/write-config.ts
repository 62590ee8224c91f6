import type { FunctionDeclaration, Tool as WireTool } from "@google/genai"
import { withExtra } from "../../internal/extra.js"
import { budgetOf, effortOf } from "../../internal/reasoning.js"
import type { InternalRequest, Reasoning, Tool, ToolChoice } from "../../internal/request.js"
import { writeSettings } from "../../internal/settings.js"
import type { Unchanged } from "../../transform/fit/index.js"
import type { Quirks } from "../../transform/quirks.js"
import { isObject, omit, unlessBlank } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import { GEMINI, SETTING_NAMES } from "../protocol.js"
import type { CallingMode, GenerationConfig, ThinkingConfig, ToolConfig } from "../types.js"

const LEVELS = ["minimal", "low", "medium", "high"] as const

const CALLING_MODES: Record<ToolChoice["type"], CallingMode> = {
  auto: "AUTO",
  none: "NONE",
  required: "ANY",
  tool: "ANY",
}

/** The `JsonSchema` fields take a schema whole, where the older ones refuse `$ref` and `additionalProperties`. */
export function writeTools(tools: readonly Tool[]): WireTool[] | undefined {
  const functionDeclarations = tools
    .filter((tool) => tool.type === "function")
    .map(({ name, description, parameters, extra }) =>
      withExtra<FunctionDeclaration>(GEMINI, { name, description, parametersJsonSchema: parameters }, extra),
    )
  const hosted = tools.flatMap((tool) => (tool.type === "native" ? [verbatim<WireTool>(tool.value)] : []))
  return unlessBlank(functionDeclarations.length > 0 ? [{ functionDeclarations }, ...hosted] : hosted)
}

export function writeToolConfig(choice: ToolChoice | undefined): ToolConfig | undefined {
  if (!choice) return undefined
  const allowedFunctionNames = choice.type === "tool" ? [choice.name] : undefined
  return { functionCallingConfig: { mode: CALLING_MODES[choice.type], allowedFunctionNames } }
}

function writeThinking(
  reasoning: Reasoning | undefined,
  quirks: Quirks,
  includeThoughts: unknown,
): ThinkingConfig | undefined {
  if (!reasoning || reasoning.enabled === false) return reasoning && { thinkingBudget: 0 }
  const { thinking, efforts, max_budget = Infinity } = quirks
  const shown = { includeThoughts: (!reasoning.hidden && includeThoughts === true) || undefined }
  // A budget is the default, because older models refuse a level and newer ones still take a budget.
  if (thinking === "effort" || (reasoning.effort && efforts?.length))
    return { ...shown, thinkingLevel: verbatim(effortOf(reasoning, efforts ?? LEVELS)) }
  const budget = budgetOf(reasoning)
  return { ...shown, thinkingBudget: budget && Math.min(budget, max_budget) }
}

/** A Gemini client's own configuration, with each part that had to change written afresh. */
export function writeGenerationConfig(
  { protocol, settings, format, reasoning, extra }: InternalRequest,
  quirks: Quirks,
  unchanged: Unchanged,
): GenerationConfig | undefined {
  const given = protocol === GEMINI ? extra?.said?.generationConfig : undefined
  const said = isObject(given) ? given : {}
  const shown = protocol !== GEMINI || (isObject(said.thinkingConfig) && said.thinkingConfig.includeThoughts)
  const config: GenerationConfig = {
    ...omit(said, Object.values(SETTING_NAMES)),
    ...writeSettings(
      { ...settings, topK: (settings.topK ?? 0) > 0 ? settings.topK : undefined },
      SETTING_NAMES,
    ),
  }
  if (!unchanged.logprobs) {
    config.responseLogprobs = settings.logprobs === undefined ? undefined : true
    config.logprobs = settings.logprobs || undefined
  }
  if (!unchanged.format) {
    config.responseMimeType = format && "application/json"
    config.responseSchema = undefined
    config.responseJsonSchema = format?.type === "schema" ? format.schema : undefined
  }
  if (!unchanged.reasoning) config.thinkingConfig = unlessBlank(writeThinking(reasoning, quirks, shown))
  return given ? config : unlessBlank(config)
}
