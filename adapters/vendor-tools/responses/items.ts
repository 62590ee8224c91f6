import * as z from "zod"
import { type Extra, extraOf } from "../../internal/extra.js"
import {
  type ContentPart,
  isContent,
  type Part,
  type ToolCallPart,
  type ToolResultPart,
} from "../../internal/parts.js"
import { replay, spelling, spellingOf } from "../../internal/spelling.js"
import { parseContent } from "../../openai/responses/inbound/parse-content.js"
import { withItem } from "../../openai/responses/items.js"
import { RESPONSES } from "../../openai/responses/protocol.js"
import { asList, isBlank, isObject, type JsonObject, lookup, omit, pick } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import { asJsonText } from "../../util/json-text.js"
import { anyObject, check, opt } from "../../util/validate.js"

// The calls and outputs of these tools in a history. They are read as a function's, so that every stage sees their
// text and screenshots. Each part keeps its item as its spelling, which a provider that has the tool gets instead.

const callSchema = z.object({
  call_id: z.string(),
  action: opt(anyObject),
  actions: opt(z.array(anyObject)),
  operation: opt(anyObject),
})

const commandOutputs = z.array(
  z.object({
    stdout: opt(z.string()),
    stderr: opt(z.string()),
    outcome: opt(z.object({ type: z.string(), exit_code: opt(z.number()) })),
  }),
)

/** The members that are set. The API fills the others with null, which the model did not write. */
function given(values: JsonObject | undefined): JsonObject {
  return Object.fromEntries(Object.entries(values ?? {}).filter(([, value]) => value !== null))
}

interface CallKind {
  /** The name of the function, which is also the start of its items' types. */
  name: string
  values(call: z.infer<typeof callSchema>): JsonObject
}

const CALLS: Record<string, CallKind> = {
  shell_call: { name: "shell", values: ({ action }) => given(action) },
  local_shell_call: {
    name: "local_shell",
    values: ({ action }) => omit(given(action), isBlank(action?.env) ? ["type", "env"] : ["type"]),
  },
  apply_patch_call: { name: "apply_patch", values: ({ operation }) => given(operation) },
  computer_call: {
    name: "computer",
    values: ({ action, actions }) => (actions ? { actions: actions.map(given) } : { action: given(action) }),
  },
}

function describeCommand({ stdout, stderr, outcome }: z.infer<typeof commandOutputs>[number]): string {
  const end = outcome?.type === "timeout" ? "Timed out." : `Exit code: ${outcome?.exit_code ?? "unknown"}`
  return [end, stdout && `stdout:\n${stdout}`, stderr && `stderr:\n${stderr}`].filter(Boolean).join("\n")
}

function asText(...lines: string[]): ContentPart[] {
  return [{ type: "text", text: lines.filter(Boolean).join("\n") }]
}

const OUTPUTS: Record<string, (item: JsonObject, path: string) => ContentPart[]> = {
  shell_call_output({ output }, path) {
    const commands = check(commandOutputs, output, `${path}.output`).map(describeCommand)
    if (commands.length === 1) return asText(...commands)
    return asText(...commands.map((text, at) => `Command ${at + 1}. ${text}`))
  },
  local_shell_call_output: ({ output }) => asText(asJsonText(output)),
  apply_patch_call_output: ({ status, output }) =>
    asText(status === "failed" ? "The patch failed." : "The patch was applied.", asJsonText(output)),
  computer_call_output({ output }, path) {
    const screenshot = check(anyObject, output, `${path}.output`)
    const image = { type: "input_image", ...pick(screenshot, ["image_url", "file_id", "detail"]) }
    const page = asList(screenshot.current_url).flatMap((url) => asText(`The page is ${url}`))
    return [...parseContent([image], `${path}.output`).filter(isContent), ...page]
  },
}

/** `undefined` for an item of any other type. */
export function parseVendorItem(item: JsonObject, path: string): ToolCallPart | ToolResultPart | undefined {
  const type = String(item.type)
  const kind = lookup(CALLS, type)
  if (kind) {
    const call = check(callSchema, item, path)
    const text = stringifyJson(kind.values(call))
    return withItem<ToolCallPart>(
      { type: "tool-call", id: call.call_id, name: kind.name, arguments: text },
      item,
    )
  }
  const content = lookup(OUTPUTS, type)?.(item, path)
  if (!content) return undefined
  // The output of `local_shell` is documented with the call's id under `id`.
  const callId = check(z.string(), item.call_id ?? item.id, `${path}.call_id`)
  return withItem<ToolResultPart>({ type: "tool-result", callId, content }, item)
}

/** The item that a part was read from, and the name of its function, if it belongs to one of these tools. */
export function sourceOf({ extra }: Part): { item: JsonObject; name: string } | undefined {
  const item = spellingOf(RESPONSES, extra, "content")?.fields
  const kind = item?.type ? lookup(CALLS, String(item.type).replace(/_output$/, "")) : undefined
  return isObject(item) && kind ? { item, name: kind.name } : undefined
}

/** The extra of a reply's call that goes to the client as this item. It keeps the provider's id for the call. */
export function replyExtra({ extra }: ToolCallPart, item: JsonObject | undefined): Extra | undefined {
  const fields = extra?.protocol === RESPONSES ? extra.fields : undefined
  return extraOf(RESPONSES, fields, { spellings: { type: item && spelling(item, "function") } })
}

/** The vendor's item for a reply's call, if the model called a function that stands in for the vendor's tool. */
export function vendorItemOf({ id, extra }: ToolCallPart): JsonObject | undefined {
  const item = replay(RESPONSES, extra, "type", "function")
  return item && { ...item, call_id: id }
}
