import { isObject, tryParse } from "../util/json.js"

/** Text that servers send in place of arguments, or that may still become such text: blank, `null` or `{}`. */
const PLACEHOLDER = /^(n(u(ll?)?)?|\{ ?\}?)?$/
const STRUCTURE = /["\\{}[\]]/g

function isPlaceholder(text: string): boolean {
  return PLACEHOLDER.test(text.trim())
}

/** A JSON string that holds an object stands for that object. */
function decodeOnce(text: string): string {
  const inner = text.trimStart().startsWith('"') ? tryParse(text) : undefined
  return typeof inner === "string" && isObject(tryParse(inner)) ? inner : text
}

/**
 * The JSON arguments of one call, as they arrive. It passes them on at once, except where they may be a placeholder,
 * encoded twice or a repeat. Each character is scanned once, however many deltas there are.
 */
export class CallArguments {
  /** The arguments so far, including any text that is still held back. */
  text = ""
  #state: "undecided" | "encoded" | "streaming" | "complete" = "undecided"
  /** What came after the end of the object. */
  #surplus = ""
  #depth = 0
  #inString = false
  #escaped = false

  /** Whether a whole object has arrived that is no placeholder. */
  get complete(): boolean {
    return this.#state === "complete"
  }

  /** Whether all that has arrived is `{}`, which the real arguments may yet replace. */
  get emptyObject(): boolean {
    return this.#state === "undecided" && this.text.includes("}")
  }

  /** Whether the text stops inside an object, an array or a string. */
  get unterminated(): boolean {
    return this.#depth > 0 || this.#inString
  }

  /** Takes a delta, and returns what can be sent now. */
  push(delta: string): string {
    if (this.#state === "complete") {
      this.#surplus += delta
      return ""
    }
    const deciding = this.#state === "undecided"
    if (deciding && !this.unterminated && /^\s*["{]/.test(delta)) this.text = ""
    if (deciding && this.text === "" && delta.trim() === "") return ""
    this.text += delta
    this.#scan(delta)
    if (deciding && isPlaceholder(this.text)) return ""
    if (deciding) this.#state = this.text.trimStart().startsWith('"') ? "encoded" : "streaming"
    if (this.#state === "encoded") return ""
    if (!this.unterminated && delta.trimEnd().endsWith("}")) this.#state = "complete"
    return deciding ? this.text : delta
  }

  /** What is still to be sent at the call's end. Arguments that the token limit has cut are never repaired. */
  end(cutByLimit: boolean): string {
    if (this.#state === "streaming") return ""
    if (this.#state === "undecided") return cutByLimit || this.unterminated ? this.text : "{}"
    if (this.#state === "encoded") {
      this.text = decodeOnce(this.text)
      return this.text
    }
    return isPlaceholder(this.#surplus) || this.#surplus.trim() === this.text.trim() ? "" : this.#surplus
  }

  #scan(delta: string): void {
    STRUCTURE.lastIndex = Number(this.#escaped)
    this.#escaped = false
    for (let match = STRUCTURE.exec(delta); match; match = STRUCTURE.exec(delta)) {
      const [char] = match
      if (char === "\\") this.#escaped = ++STRUCTURE.lastIndex > delta.length
      else if (char === '"') this.#inString = !this.#inString
      else if (!this.#inString) this.#depth += char === "{" || char === "[" ? 1 : -1
    }
  }
}
