import { STORED_KEY_PREFIX } from "../caller.js"
import { redact } from "../util/redact.js"
import { CUT } from "./cut.js"

/** The keys of `dragoman keys add`. Only their hashes are stored, so they are known by their shape. */
const STORED_KEY = {
  whole: new RegExp(`${STORED_KEY_PREFIX}[0-9a-f]{48}`, "g"),
  start: new RegExp(`${STORED_KEY_PREFIX}[0-9a-f]{0,47}$`),
  length: STORED_KEY_PREFIX.length + 48,
}

/** Where no key is checked, people type any word as one. Redacting that would garble every text that has the word. */
export function isPlainWord(clientKey: string): boolean {
  return /^[a-z]{1,15}$/i.test(clientKey)
}

/** Keys travel in headers, which are not kept. But an agent may well read one from a file into its prompt. */
export class Secrets {
  /** The longest first, since one key may hold another. */
  readonly #keys: string[]

  constructor(keys: Iterable<string>) {
    // In a raw body, some JSON writers escape the slash.
    const spellings = [...keys].flatMap((key) => [key, key.replaceAll("/", "\\/")])
    this.#keys = [...new Set(spellings)].filter(Boolean).sort((a, b) => b.length - a.length)
  }

  /** Redacts every key, and also the start of one that truncation has cut in two. */
  hide(text: string): string {
    const hidden = redact(text, this.#keys).replace(STORED_KEY.whole, "[key]")
    if (!hidden.endsWith(CUT)) return hidden
    return hidden.slice(0, this.safeCut(hidden, hidden.length - CUT.length)) + CUT
  }

  /** `at`, or the earlier place where a key that may run across `at` begins. */
  safeCut(text: string, at: number): number {
    const [begun = ""] = STORED_KEY.start.exec(text.slice(Math.max(0, at - STORED_KEY.length), at)) ?? []
    let cut = at - begun.length
    for (const key of this.#keys) {
      for (let from = Math.max(0, at - key.length + 1); from < cut; from++)
        if (key.startsWith(text.slice(from, at))) cut = from
    }
    return cut
  }
}
