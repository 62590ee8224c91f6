import type { JsonObject } from "../../../../adapters/util/json.js"

/** The name in `os.environ/NAME`, which is how LiteLLM refers to a variable. */
export function variableIn(value: unknown): string | undefined {
  return typeof value === "string" ? /^os\.environ\/\s*([A-Za-z_]\w*)\s*$/.exec(value)?.[1] : undefined
}

/** One mapping of LiteLLM's file. It keeps track of what was read, so that the rest can be named. */
export class Fields {
  readonly #unread: Set<string>

  constructor(private readonly values: JsonObject) {
    this.#unread = new Set(Object.keys(values).filter((name) => values[name] != null))
  }

  /** The value of the first of these names that has one. */
  take(...names: string[]): unknown {
    for (const name of names) this.#unread.delete(name)
    return names.map((name) => this.values[name]).find((value) => value != null)
  }

  /** A number in quotes counts. A value that is no number stays unread. */
  number(name: string): number | undefined {
    const value = this.values[name]
    const number = typeof value === "string" && value.trim() ? Number(value) : value
    if (typeof number !== "number" || !Number.isFinite(number)) return undefined
    this.take(name)
    return number
  }

  get unread(): string[] {
    return [...this.#unread]
  }
}
