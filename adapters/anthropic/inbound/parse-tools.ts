import { extraOf, unmodelled } from "../../internal/extra.js"
import { partsOf } from "../../internal/parts.js"
import type { Message, Tool } from "../../internal/request.js"
import { spelling } from "../../internal/spelling.js"
import { readCacheHint } from "../../shared/cache-hint.js"
import { asList, isObject, type JsonObject } from "../../util/json.js"
import { anyObject, check } from "../../util/validate.js"
import { ANTHROPIC } from "../protocol.js"
import { changedToolName } from "./parse-blocks.js"
import { toolSchema } from "./schema.js"

export function parseTool(value: unknown, path: string): Tool {
  const wire = check(anyObject, value, path)
  const { type, cache_control } = wire
  if (typeof type === "string" && type !== "custom")
    return { type: "native", protocol: ANTHROPIC, name: type, value: wire }
  const { name, description, input_schema, strict } = check(toolSchema, wire, path)
  const cache = readCacheHint(cache_control)
  const spellings = { type: spelling({ type }, "function"), cache: spelling({ cache_control }, cache) }
  return {
    type: "function",
    name,
    description,
    parameters: input_schema,
    strict,
    deferred: wire.defer_loading === true || undefined,
    cache,
    extra: extraOf(ANTHROPIC, unmodelled(wire, toolSchema), { spellings }),
  }
}

/** The blocks of a message that add or remove a tool. A compaction block lists those of the turns that it replaces. */
function changesIn({ parts }: Message): JsonObject[] {
  return partsOf(parts, "native")
    .flatMap(({ name, value }) => (name === "compaction" ? asList(value.tool_changes) : [value]))
    .filter(isObject)
    .filter(({ type }) => type === "tool_addition" || type === "tool_removal")
}

function nameOf(tool: Tool): unknown {
  return tool.type === "native" ? tool.value.name : tool.name
}

/**
 * The tools at the end of a conversation in which `tool_addition` and `tool_removal` blocks change them. If there is
 * no such block, it returns `declared` itself.
 */
export function applyToolChanges(declared: Tool[], messages: readonly Message[]): Tool[] {
  let tools = declared
  const removed = new Set<unknown>()
  for (const message of messages) {
    if (!message.parts.some(({ type }) => type === "native")) continue
    for (const change of changesIn(message)) {
      const name = changedToolName(change)
      if (name === undefined) continue
      if (change.type === "tool_removal") removed.add(name)
      else removed.delete(name)
      if (change.type === "tool_removal") continue
      const definition = isObject(change.tool) && change.tool.definition
      const added = definition
        ? parseTool(definition, `${message.path}.tool.definition`)
        : tools.find((tool) => nameOf(tool) === name && tool.type !== "native" && tool.deferred)
      if (!added) continue
      // A deferred tool is described at the block that adds it, so the prompt before that stays cached.
      const deferred = message.parts.some((part) => part.type === "native" && part.reveals === name)
      tools = [
        ...tools.filter((tool) => nameOf(tool) !== name),
        added.type === "native" ? added : { ...added, deferred },
      ]
    }
  }
  return removed.size > 0 ? tools.filter((tool) => !removed.has(nameOf(tool))) : tools
}
