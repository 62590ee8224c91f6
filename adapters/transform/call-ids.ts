import { shortHash } from "../util/ids.js"
import type { Quirks } from "./quirks.js"

type IdStyle = NonNullable<Quirks["tool_ids"]>

interface IdRule {
  accepts: RegExp
  /** `seed` is unique to the call; `ordinal` counts the calls before it. */
  make(seed: string, toolName: string, ordinal: number): string
}

const hashed = (seed: string): string => `call_${shortHash(seed)}`

const RULES: Record<IdStyle, IdRule> = {
  any: { accepts: /./s, make: hashed },
  short: { accepts: /^.{1,40}$/s, make: hashed },
  plain: { accepts: /^[\w-]+$/, make: hashed },
  mistral: { accepts: /^[a-z0-9]{9}$/i, make: shortHash },
  kimi: { accepts: /^functions\..+:\d+$/, make: (_, name, ordinal) => `functions.${name}:${ordinal}` },
}

/**
 * Gives each call in a history an id that the target takes and no earlier call has. An id depends only
 * on what came before it, so a new turn never changes an old one.
 */
export class CallIds {
  readonly #rule: IdRule
  readonly #used = new Set<string>()
  /**
   * The new ids of calls that await results, by original id. Some servers give parallel calls one id, hence
   * the list.
   */
  readonly #waiting = new Map<string, string[]>()
  #inResults = false

  constructor(style: IdStyle = "any") {
    this.#rule = RULES[style]
  }

  forCall(id: string, toolName: string): string {
    const earlier = this.#inResults ? undefined : this.#waiting.get(id)
    this.#inResults = false
    let wire = id
    for (let ordinal = this.#used.size; !this.#rule.accepts.test(wire) || this.#used.has(wire); ordinal++) {
      wire = this.#rule.make(`${id}#${ordinal}`, toolName, ordinal)
    }
    this.#used.add(wire)
    if (earlier) earlier.push(wire)
    else this.#waiting.set(id, [wire])
    return wire
  }

  forResult(id: string): string {
    this.#inResults = true
    const waiting = this.#waiting.get(id) ?? []
    return (waiting.length > 1 ? waiting.shift() : waiting[0]) ?? id
  }
}
