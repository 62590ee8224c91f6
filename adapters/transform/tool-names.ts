import type { CustomTool, FunctionTool, Tool } from "../internal/request.js"
import { shortHash } from "../util/ids.js"
import type { ModelRules } from "./quirks.js"

/** A tool as the caller knows it. */
export interface ToolIdentity {
  name: string
  namespace?: string
  /** A custom tool that the target was shown as a function. */
  wrapped?: boolean
}

export type NameRules = Pick<ModelRules, "protocol" | "tool_name" | "rich_tools">

/** Maps the caller's tool names to ones that a target takes, and back. */
export class ToolNames {
  readonly #tools: (FunctionTool | CustomTool)[]
  readonly #rules: NameRules
  /** The names of the tools that have no namespace. */
  readonly #plain = new Set<string>()
  #byWire?: Map<string, ToolIdentity>

  constructor(tools: readonly Tool[], rules: NameRules) {
    this.#tools = tools.filter((tool) => tool.type !== "native")
    this.#rules = rules
    for (const { name, namespace } of this.#tools) if (!namespace) this.#plain.add(name)
  }

  toWire(name: string, namespace?: string): string {
    const flat = namespace && !this.#rules.rich_tools ? `${namespace}__${name}` : name
    if (this.#rules.tool_name.test(flat) && (flat === name || !this.#plain.has(flat))) return flat
    const readable = flat.replace(/[^\w-]/g, "_").replace(/^(?![a-z])/i, "t")
    return `${readable.slice(0, 54)}_${shortHash(JSON.stringify([namespace, name]))}`
  }

  /** Models often call a namespaced tool by its short name, or with a dot. That is taken where only one tool fits. */
  fromWire(name: string, namespace?: string): ToolIdentity {
    this.#byWire ??= new Map(
      this.#tools.map((tool) => [this.toWire(tool.name, tool.namespace?.name), this.#identify(tool)]),
    )
    const { rich_tools } = this.#rules
    const found = this.#byWire.get(name)
    const exact = found && rich_tools ? { name: found.name } : found
    if (namespace || this.#plain.has(name) || (exact && !rich_tools)) return exact ?? { name }
    const [only, another] = this.#tools.filter(
      (tool) => tool.namespace && (name === tool.name || name === `${tool.namespace.name}.${tool.name}`),
    )
    return only && !another ? this.#identify(only) : (exact ?? { name })
  }

  #identify({ name, namespace, type }: FunctionTool | CustomTool): ToolIdentity {
    return { name, namespace: namespace?.name, wrapped: type === "custom" && !this.#rules.rich_tools }
  }
}
