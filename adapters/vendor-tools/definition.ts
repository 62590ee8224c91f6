import { propertiesOf } from "../transform/schemas/walk.js"
import { type JsonObject, pick } from "../util/json.js"

/** One way to call a function that has several commands. */
export interface CallForm {
  /** The values of the function's `selector` that choose this form. */
  commands?: string[]
  needs?: string[]
  allows?: string[]
}

/** A function that stands in for a vendor's tool, or for one member of a toolset. */
export interface FunctionDefinition {
  /** The name that the model sees, unless one of the client's own tools has it. */
  name: string
  description: string
  parameters: JsonObject
  /** The parameter that names the command. */
  selector?: string
  /** A call must fit one of these. `parameters` lists them all side by side, which small models follow best. */
  forms?: CallForm[]
  /** The toolset member that it stands for. */
  member?: { toolset: string; name: string }
  /** The Responses item for a call's arguments, without its ids and status. */
  item?(values: JsonObject): JsonObject
  /** It controls a screen, where the vendor would run safety checks that nobody runs for another model. */
  controlsScreen?: boolean
}

/** Reads one kind of tool from a request. It returns `undefined` for a variant that the vendor hosts. */
export type Define = (tool: JsonObject, path: string) => FunctionDefinition[] | undefined

export function text(description?: string): JsonObject {
  return { type: "string", description }
}

export function choice(values: readonly string[], description?: string): JsonObject {
  return { type: "string", enum: values, description }
}

export function integer(description?: string): JsonObject {
  return { type: "integer", description }
}

export function seconds(description: string): JsonObject {
  return { type: "number", description }
}

export function list(items: JsonObject, description?: string): JsonObject {
  return { type: "array", items, minItems: 1, description }
}

export function integers(count: number, description: string): JsonObject {
  return { type: "array", items: integer(), minItems: count, maxItems: count, description }
}

export function object(required: JsonObject, optional: JsonObject = {}): JsonObject {
  const properties = { ...required, ...optional }
  return { type: "object", properties, required: Object.keys(required), additionalProperties: false }
}

/** A command: what it does, and the parameters that it needs and allows. */
export type Command = [does: string, needs?: string[], allows?: string[]]

interface CommandTool {
  name: string
  summary: string
  selector: string
  commands: Record<string, Command>
  /** The schema of each parameter. Those that no command uses are left out. */
  parameters: JsonObject
}

/** A function of several commands. Its description lists each with its parameters, as in `view(path, view_range?)`. */
export function withCommands(tool: CommandTool): FunctionDefinition {
  const { name, summary, selector, commands } = tool
  const lines = [
    `${summary} Set \`${selector}\` to one of these, and give only its parameters (? is optional):`,
  ]
  const forms = new Map<string, Required<CallForm>>()
  for (const [command, [does, needs = [], allows = []]] of Object.entries(commands)) {
    const signature = [...needs, ...allows.map((key) => `${key}?`)].join(", ")
    lines.push(`- ${command}(${signature}): ${does}`)
    const form = forms.get(signature) ?? { commands: [], needs, allows }
    form.commands.push(command)
    forms.set(signature, form)
  }
  const required: JsonObject = { [selector]: choice(Object.keys(commands)) }
  const optional: JsonObject = {}
  const all = [...forms.values()]
  for (const [key, schema] of Object.entries(tool.parameters)) {
    if (all.every(({ needs }) => needs.includes(key))) required[key] = schema
    else if (all.some(({ needs, allows }) => [...needs, ...allows].includes(key))) optional[key] = schema
  }
  return { name, description: lines.join("\n"), parameters: object(required, optional), selector, forms: all }
}

/** A schema that allows only the function's forms. Providers and some chat templates refuse such a union. */
export function schemaOfForms({ parameters, selector, forms }: FunctionDefinition): JsonObject | undefined {
  const properties = propertiesOf(parameters)
  const anyOf = forms?.map(({ commands, needs = [], allows = [] }) => {
    const command = selector && commands ? { [selector]: choice(commands) } : {}
    return object({ ...command, ...pick(properties, needs) }, pick(properties, allows))
  })
  return anyOf && { anyOf }
}
