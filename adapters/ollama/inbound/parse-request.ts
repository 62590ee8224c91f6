import { extraOf, unmodelled } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import { reasoningFromEffort } from "../../internal/reasoning.js"
import type { InternalRequest, Message } from "../../internal/request.js"
import { readSettings, tokenCap } from "../../internal/settings.js"
import { spelling } from "../../internal/spelling.js"
import { parseTool } from "../../openai/shared/inbound/parse-tool.js"
import { isObject, type JsonObject, unlessBlank } from "../../util/json.js"
import { check } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"
import { OLLAMA, OPTION_NAMES } from "../protocol.js"
import { contentOf, parseMessages } from "./parse-messages.js"
import { chatSchema, commonSchema, generateSchema, optionsSchema } from "./schema.js"

type Input = Pick<InternalRequest, "messages" | "prompt" | "tools"> & { fields: JsonObject }

function parseChat(body: JsonObject): Input {
  const { messages, tools = [], ...fields } = check(chatSchema, body)
  return {
    messages: parseMessages(messages),
    tools: tools.map((tool, at) => parseTool(tool, `tools[${at}]`, OLLAMA)),
    fields,
  }
}

function parseGenerate(body: JsonObject, losses: Losses): Input {
  const { prompt = "", suffix, system, images, raw, template, ...fields } = check(generateSchema, body)
  // A template is a program, so a request may not supply one.
  if (template) losses.add("template", "dropped", "unsupported-field")
  if (raw || suffix)
    return {
      messages: [],
      prompt: { inputs: [prompt], suffix: suffix || undefined },
      tools: [],
      fields: { ...fields, system, images },
    }
  const systemMessages: Message[] = system
    ? [{ role: "system", parts: contentOf(system), path: "system" }]
    : []
  return {
    messages: [...systemMessages, { role: "user", parts: contentOf(prompt, images), path: "prompt" }],
    tools: [],
    fields,
  }
}

export function parseRequest({ body, path }: WireRequest, losses: Losses): InternalRequest {
  const wire = check(commonSchema, body)
  const { model, stream = true, think, format, options = {}, keep_alive, logprobs, top_logprobs } = wire
  const rest = unmodelled(wire, commonSchema) ?? {}
  const generates = path
    ? path.startsWith("/api/generate")
    : rest.messages === undefined && rest.prompt !== undefined
  const { fields, ...input } = generates ? parseGenerate(rest, losses) : parseChat(rest)
  const reasoning = typeof think === "boolean" ? { enabled: think } : reasoningFromEffort(think)
  return {
    protocol: OLLAMA,
    model: unlessBlank(model),
    ...input,
    settings: {
      ...readSettings(options, OPTION_NAMES),
      maxTokens: tokenCap(options.num_predict),
      logprobs: logprobs ? (top_logprobs ?? 0) : undefined,
      keepAlive: keep_alive,
    },
    reasoning,
    format: isObject(format)
      ? { type: "schema", schema: format }
      : format === "json"
        ? { type: "json" }
        : undefined,
    delivery: { stream, variant: generates ? "generate" : undefined },
    extra: extraOf(OLLAMA, fields, {
      nested: { options: unmodelled(options, optionsSchema) },
      spellings: {
        reasoning: spelling({ think }, reasoning),
        keepAlive: spelling({ keep_alive: isObject(body) ? body.keep_alive : undefined }, keep_alive),
      },
    }),
  }
}
