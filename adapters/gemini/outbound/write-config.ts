import type { FunctionDeclaration, Tool as WireTool } from "@google/genai"
import { withExtra } from "../../internal/extra.js"
import { budgetOf, effortOf } from "../../internal/reasoning.js"
import type { InternalRequest, Reasoning, Tool, ToolChoice } from "../../internal/request.js"
import { writeSettings } from "../../internal/settings.js"
import { replay, spellingOf } from "../../internal/spelling.js"
import type { Quirks } from "../../transform/quirks.js"
import { isObject, unlessBlank } from "../../util/json.js"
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

export function writeToolConfig({ protocol, tools, toolChoice }: InternalRequest): ToolConfig | undefined {
  const isMixed = tools.some(({ type }) => type === "native") && tools.some(({ type }) => type === "function")
  if (protocol === GEMINI || !isMixed) return writeCallingConfig(toolChoice)
  // Gemini takes hosted tools beside functions only with this flag, and with it refuses the mode AUTO.
  const calling = toolChoice?.type === "auto" ? undefined : writeCallingConfig(toolChoice)
  return { ...calling, includeServerSideToolInvocations: true }
}

function writeCallingConfig(choice: ToolChoice | undefined): ToolConfig | undefined {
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

export function writeGenerationConfig(
  { protocol, settings, format, reasoning, extra }: InternalRequest,
  quirks: Quirks,
): GenerationConfig | undefined {
  const { topK = 0, logprobs, answers } = settings
  const asked = spellingOf(GEMINI, extra, "reasoning")?.fields.thinkingConfig
  const shown = protocol !== GEMINI || (isObject(asked) && asked.includeThoughts)
  return unlessBlank<GenerationConfig>({
    ...writeSettings({ ...settings, topK: topK > 0 ? topK : undefined }, SETTING_NAMES),
    ...(replay(GEMINI, extra, "logprobs", logprobs) ?? {
      responseLogprobs: logprobs === undefined ? undefined : true,
      logprobs: logprobs || undefined,
    }),
    ...(replay(GEMINI, extra, "format", [format, answers]) ?? {
      responseMimeType: format && "application/json",
      responseJsonSchema: format?.type === "schema" ? format.schema : undefined,
    }),
    ...(replay(GEMINI, extra, "reasoning", reasoning) ?? {
      thinkingConfig: unlessBlank(writeThinking(reasoning, quirks, shown)),
    }),
  })
}
