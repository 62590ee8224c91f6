import { tryDecode } from "hono/utils/url"
import type * as z from "zod"
import { invalid } from "../../internal/errors.js"
import { extraOf, unmodelled } from "../../internal/extra.js"
import { mergeReasoning, reasoningFromEffort } from "../../internal/reasoning.js"
import type {
  InternalRequest,
  Message,
  OutputFormat,
  Reasoning,
  Tool,
  ToolChoice,
} from "../../internal/request.js"
import { readSettings } from "../../internal/settings.js"
import { spelling } from "../../internal/spelling.js"
import { readCacheHint } from "../../shared/cache-hint.js"
import { isObject, omit, pick, tryParseExact, unlessBlank } from "../../util/json.js"
import { check } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"
import { BEDROCK, MODEL_FIELDS, SETTING_NAMES, THINKING_FIELDS } from "../protocol.js"
import { parseBlocks, soleMember } from "./parse-blocks.js"
import { countSchema, messageSchema, requestSchema, toolSchema } from "./schema.js"

type Body = z.output<typeof requestSchema>

function parseMessages({ system = [], messages }: Body): Message[] {
  const parts = parseBlocks(system, "system")
  const parsed: Message[] = parts.length > 0 ? [{ role: "system", parts, path: "system" }] : []
  for (const [at, message] of messages.entries()) {
    const path = `messages[${at}]`
    const { role, content } = check(messageSchema, message, path)
    parsed.push({ role, parts: parseBlocks(content, `${path}.content`, parsed.at(-1)?.parts.at(-1)), path })
  }
  return parsed
}

function parseTools(list: readonly unknown[]): Tool[] {
  const tools: Tool[] = []
  for (const [at, tool] of list.entries()) {
    const path = `toolConfig.tools[${at}]`
    const [kind, value] = soleMember(tool, path)
    const last = tools.at(-1)
    if (kind === "toolSpec") {
      const { inputSchema, ...spec } = check(toolSchema, value, `${path}.toolSpec`)
      tools.push({ type: "function", ...spec, parameters: inputSchema.json })
    } else if (kind !== "cachePoint") {
      tools.push({ type: "native", protocol: BEDROCK, name: kind, value: { [kind]: value } })
    } else if (last?.type === "function") last.cache = readCacheHint(value)
  }
  return tools
}

function parseToolChoice({ toolConfig }: Body): ToolChoice | undefined {
  const choice = toolConfig?.toolChoice
  if (!choice) return undefined
  return "tool" in choice
    ? { type: "tool", name: choice.tool.name }
    : { type: "any" in choice ? "required" : "auto" }
}

/** Each family of models has its own field for thinking. */
function parseReasoning({
  additionalModelRequestFields: fields = {},
  outputConfig,
}: Body): Reasoning | undefined {
  const { reasoningConfig: nova, reasoning_effort, output_config } = fields
  const thinking = fields.thinking ?? fields.reasoning_config
  return mergeReasoning(
    typeof thinking === "object"
      ? { enabled: thinking.type !== "disabled", budget: thinking.budget_tokens }
      : reasoningFromEffort(thinking),
    nova && { enabled: nova.type !== "disabled" },
    reasoningFromEffort(reasoning_effort ?? fields.reasoning?.effort ?? nova?.maxReasoningEffort),
    { effort: reasoningFromEffort(outputConfig?.effort ?? output_config?.effort)?.effort },
  )
}

function parseFormat({ outputConfig, additionalModelRequestFields: fields }: Body): OutputFormat | undefined {
  const claudeFormat = fields?.output_config?.format
  if (!outputConfig?.textFormat) return claudeFormat && { type: "schema", schema: claudeFormat.schema }
  const { schema: text, ...labels } = outputConfig.textFormat.structure.jsonSchema
  const schema = tryParseExact(text)
  if (isObject(schema)) return { type: "schema", schema, ...labels }
  throw invalid("outputConfig.textFormat.structure.jsonSchema.schema", "is not the text of a JSON object")
}

export function parseRequest({ body, path = "" }: WireRequest): InternalRequest {
  const [, id, operation] = /^\/model\/([^/]+)\/([\w-]+)/.exec(path) ?? []
  const wire = check(
    requestSchema,
    operation === "count-tokens" ? check(countSchema, body).input.converse : body,
  )
  const { inferenceConfig = {}, additionalModelRequestFields: modelFields } = wire
  const { effort, textFormat, ...outputConfig } = wire.outputConfig ?? {}
  const { format: claudeFormat, ...claudeConfig } = modelFields?.output_config ?? {}
  const reasoning = parseReasoning(wire)
  const format = parseFormat(wire)
  return {
    protocol: BEDROCK,
    model: id && tryDecode(id, decodeURIComponent),
    messages: parseMessages(wire),
    tools: parseTools(wire.toolConfig?.tools ?? []),
    toolChoice: parseToolChoice(wire),
    settings: { ...readSettings(inferenceConfig, SETTING_NAMES), topK: modelFields?.top_k },
    reasoning,
    format,
    delivery: { stream: operation === "converse-stream" },
    extra: extraOf(BEDROCK, unmodelled(wire, requestSchema), {
      nested: {
        inferenceConfig: omit(inferenceConfig, Object.values(SETTING_NAMES)),
        additionalModelRequestFields: omit(modelFields ?? {}, MODEL_FIELDS),
        outputConfig,
      },
      spellings: {
        reasoning: spelling(
          { ...pick(modelFields ?? {}, THINKING_FIELDS), output_config: unlessBlank(claudeConfig), effort },
          reasoning,
        ),
        format: spelling({ textFormat, claudeFormat }, format),
      },
    }),
  }
}
