import { extraOf, unmodelled } from "../../internal/extra.js"
import { partsOf } from "../../internal/parts.js"
import type { FunctionTool, Message, Tool } from "../../internal/request.js"
import { spelling } from "../../internal/spelling.js"
import { readCacheHint } from "../../shared/cache-hint.js"
import { asList, isObject, type JsonObject } from "../../util/json.js"
import { anyObject, check } from "../../util/validate.js"
import { ANTHROPIC } from "../protocol.js"
import { changedToolName } from "./parse-blocks.js"
import { toolSchema } from "./schema.js"

export function parseTool(value: unknown, path: string): Tool {
  const wire = check(anyObject, value, path)
  const { type } = wire
  if (typeof type === "string" && type !== "custom")
    return { type: "native", protocol: ANTHROPIC, name: type, value: wire }
  return parseFunction(wire, path)
}

export function parseFunction(wire: JsonObject, path: string): FunctionTool {
  const { type, cache_control } = wire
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
  const changing = messages.filter(({ parts }) => parts.some(({ type }) => type === "native"))
  if (!changing.some((message) => changesIn(message).some(changedToolName))) return declared
  const tools = new Map(declared.map((tool) => [nameOf(tool) ?? tool, tool]))
  const removed = new Set<unknown>()
  for (const message of changing) {
    const revealed = new Set(partsOf(message.parts, "native").map(({ reveals }) => reveals))
    for (const change of changesIn(message)) {
      const name = changedToolName(change)
      if (name === undefined) continue
      if (change.type === "tool_removal") {
        removed.add(name)
        continue
      }
      removed.delete(name)
      const definition = isObject(change.tool) && change.tool.definition
      const known = tools.get(name)
      const hidden = known?.type !== "native" && known?.deferred ? known : undefined
      const added = definition ? parseTool(definition, `${message.path}.tool.definition`) : hidden
      if (!added) continue
      // It moves to the end of the list. A deferred tool is described at the block that adds it, so the prompt
      // before that stays cached.
      tools.delete(name)
      tools.set(name, added.type === "native" ? added : { ...added, deferred: revealed.has(name) })
    }
  }
  return [...tools.values()].filter((tool) => !removed.has(nameOf(tool)))
}
