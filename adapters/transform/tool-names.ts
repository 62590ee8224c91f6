import type { Protocol } from "../internal/extra.js"
import type { Tool } from "../internal/request.js"
import { shortHash } from "../util/ids.js"

/** A tool as the caller knows it. */
export interface ToolIdentity {
  name: string
  namespace?: string
  /** A custom tool that the target was shown as a function. */
  wrapped?: boolean
}

export interface NameRules {
  protocol: Protocol
  /**
   * The tool names that the target accepts. It must match any 64 letters, digits, `_` and `-` that start with
   * a letter.
   */
  toolName: RegExp
  /** Whether it has namespaces and custom tools of its own. */
  richTools?: boolean
}

/** Maps the caller's tool names to ones that a target takes, and back. */
export class ToolNames {
  readonly #rules: NameRules
  readonly #byWire = new Map<string, ToolIdentity>()
  readonly #plain: Set<string>
  readonly #namespaced: ToolIdentity[] = []

  constructor(tools: readonly Tool[], rules: NameRules) {
    this.#rules = rules
    const modelled = tools.filter((tool) => tool.type !== "native")
    this.#plain = new Set(modelled.filter((tool) => !tool.namespace).map((tool) => tool.name))
    for (const { name, namespace, type } of modelled) {
      const wrapped = type === "custom" && !rules.richTools
      if (namespace) this.#namespaced.push({ name, namespace: namespace.name, wrapped })
      this.#byWire.set(this.toWire(name, namespace?.name), {
        name,
        namespace: rules.richTools ? undefined : namespace?.name,
        wrapped,
      })
    }
  }

  toWire(name: string, namespace?: string): string {
    const flat = namespace && !this.#rules.richTools ? `${namespace}__${name}` : name
    if (this.#rules.toolName.test(flat) && (flat === name || !this.#plain.has(flat))) return flat
    const readable = flat.replace(/[^\w-]/g, "_").replace(/^(?![a-z])/i, "t")
    return `${readable.slice(0, 54)}_${shortHash(JSON.stringify([namespace, name]))}`
  }

  /** Models often call a namespaced tool by its short name, or with a dot. That is taken where only one tool fits. */
  fromWire(name: string, namespace?: string): ToolIdentity {
    const exact = this.#byWire.get(name)
    if (namespace || this.#plain.has(name) || (exact && !this.#rules.richTools)) return exact ?? { name }
    const [only, another] = this.#namespaced.filter(
      (tool) => name === tool.name || name === `${tool.namespace}.${tool.name}`,
    )
    return only && !another ? only : (exact ?? { name })
  }
}
