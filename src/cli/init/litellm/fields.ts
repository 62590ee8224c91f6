import type { JsonObject } from "../../../../adapters/util/json.js"

/** Thrown for a deployment that cannot be converted. */
export class Unconvertible extends Error {}

/** What LiteLLM reads from outside a deployment. */
export interface Surroundings {
  /** The variables that are set and not blank, the file's `environment_variables` among them. */
  variables: Record<string, string | undefined>
  /** The `api_base` of `litellm_settings`. */
  sharedAddress?: string
}

/** The name in `os.environ/NAME`, which is how LiteLLM refers to a variable. */
export function variableIn(value: unknown): string | undefined {
  return typeof value === "string" ? /^os\.environ\/\s*([A-Za-z_]\w*)\s*$/.exec(value)?.[1] : undefined
}

/** One mapping of LiteLLM's file. It keeps track of what was read, so that the rest can be named. */
export class Fields {
  readonly #unread: Set<string>

  constructor(
    private readonly values: JsonObject,
    readonly surroundings: Surroundings = { variables: {} },
  ) {
    this.#unread = new Set(Object.keys(values).filter((name) => values[name] != null))
  }

  /** The value of the first of these names that has one. */
  take(...names: string[]): unknown {
    for (const name of names) this.#unread.delete(name)
    return names.map((name) => this.values[name]).find((value) => value != null)
  }

  /** Our file cannot name a variable for a plain setting, so its current value is taken. Dragoman reads the `usual` variables itself. */
  text(names: string[], usual?: RegExp): string | undefined {
    const value = this.take(...names)
    const variable = variableIn(value)
    if (!variable) return value === undefined ? undefined : String(value)
    if (usual?.test(variable)) return undefined
    const present = this.surroundings.variables[variable]
    if (present) return present
    throw new Unconvertible(
      `its ${names[0]} is in ${variable}, which is not set. Set that, and convert again`,
    )
  }

  /** A number in quotes or in a variable counts. A value that is no number stays unread. */
  number(name: string): number | undefined {
    const variable = variableIn(this.values[name])
    const value = variable ? this.surroundings.variables[variable] : this.values[name]
    const number = typeof value === "string" && value.trim() ? Number(value) : value
    if (typeof number !== "number" || !Number.isFinite(number)) return undefined
    this.take(name)
    return number
  }

  get unread(): string[] {
    return [...this.#unread]
  }
}
