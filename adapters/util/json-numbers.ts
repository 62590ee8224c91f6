import { randomId } from "./ids.js"

// `JSON.parse` turns every number into a double, so an id such as 1234567890123456789 comes back as another id. These
// functions keep the digits. They leave the work to the native functions, and add a pass only for text that needs one.

/** Short, since a body may hold millions of numbers. It is random, so a text equals it by chance once in 2^32 times. */
const PLACEHOLDER_LENGTH = 8

/** The numbers that the running `stringifyJson` has met, and the string that holds their places in its text. */
let writing: { numbers: string[]; placeholder?: string } | undefined

/**
 * A number that a double would write differently, such as `1234567890123456789`, `1e400`, `1.0` or `-0`.
 * `stringifyJson` and `String` give its digits. Arithmetic and `JSON.stringify` get the nearest double.
 */
export class ExactNumber extends Number {
  readonly #digits: string

  /** @internal `digits` must be a number as JSON spells it, since it is written without quotes. */
  constructor(digits: string) {
    super(digits)
    this.#digits = digits
  }

  override toString(): string {
    return this.#digits
  }

  /** @internal */
  toJSON(): string | number {
    if (!writing) return this.valueOf()
    writing.numbers.push(this.#digits)
    writing.placeholder ??= randomId("").slice(0, PLACEHOLDER_LENGTH)
    return writing.placeholder
  }
}

/** The nearest double for an `ExactNumber`, and any other value as it is. */
export function plainValue(value: unknown): unknown {
  return value instanceof ExactNumber ? value.valueOf() : value
}

/** `JSON.stringify`, except that an `ExactNumber` is written with its digits. */
export function stringifyJson(value: unknown, indent?: string | number): string {
  return stringifySpelling(value, String, indent)
}

/** `JSON.stringify`, where `spell` gives the text for the digits of each `ExactNumber`. */
export function stringifySpelling(
  value: unknown,
  spell: (digits: string) => string,
  indent?: string | number,
): string {
  const met: typeof writing = { numbers: [] }
  writing = met
  try {
    const text = JSON.stringify(value, null, indent)
    if (!met.placeholder) return text
    const pieces = text.split(`"${met.placeholder}"`)
    // A piece too many means that a string equals the placeholder. It must stay a string, so another is drawn.
    if (pieces.length !== met.numbers.length + 1) return stringifySpelling(value, spell, indent)
    for (const [at, digits] of met.numbers.entries()) pieces[at] += spell(digits)
    return pieces.join("")
  } finally {
    writing = undefined
  }
}

const SPACE = 0x20
const QUOTE = 0x22
const MINUS = 0x2d
const ZERO = 0x30
const NINE = 0x39
const OPEN_BRACKET = 0x5b
const BACKSLASH = 0x5c
const CLOSE_BRACKET = 0x5d
const OPEN_BRACE = 0x7b
const CLOSE_BRACE = 0x7d
const NUMBER = /[-+.\deE]+/y

/** Keeping each takes about a microsecond, in which nothing else runs. So many would fill a million tokens. */
const MOST_EXACT_NUMBERS = 250_000

/** The position after the string that opens at `start`. */
function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote > 0; quote = json.indexOf('"', quote + 1)) {
    let before = quote - 1
    while (json.charCodeAt(before) === BACKSLASH) before--
    const isEscaped = (quote - before) % 2 === 0
    if (!isEscaped) return quote + 1
  }
  return json.length
}

/**
 * Reads the value at `start` in valid JSON, and returns where it ends. For each number in it that a double would
 * write differently, it adds the number's start and end to `cuts`.
 */
function findInexact(json: string, start: number, cuts: number[]): number {
  let depth = 0
  let at = start
  do {
    const code = json.charCodeAt(at)
    if (code === QUOTE) at = endOfString(json, at)
    else if (code === MINUS || (code >= ZERO && code <= NINE)) {
      NUMBER.lastIndex = at
      const digits = (NUMBER.exec(json) as RegExpExecArray)[0]
      if (String(Number(digits)) !== digits) cuts.push(at, at + digits.length)
      if (cuts.length > 2 * MOST_EXACT_NUMBERS)
        throw new RangeError(
          `has more than ${MOST_EXACT_NUMBERS} numbers that must keep their digits, such as 1.0`,
        )
      at += digits.length
    } else {
      if (code === OPEN_BRACE || code === OPEN_BRACKET) depth++
      else if (code === CLOSE_BRACE || code === CLOSE_BRACKET) depth--
      at++
    }
  } while (depth > 0)
  return at
}

type Holder = Record<string, unknown>

/**
 * Parses the text again with the numbers at `cuts` in quotes. Where `value` has a number and that copy has a string,
 * the string is the number's digits. No string of the text's own can pass for one, since it is a string in both.
 */
function withDigits(value: unknown, json: string, cuts: readonly number[]): unknown {
  if (cuts.length === 0) return value
  const pieces = cuts.map((from, at) => json.slice(from, cuts[at + 1]))
  pieces.unshift(json.slice(0, cuts[0]))
  const root = { value }
  // A list of work and no recursion, because the depth of the text has not been checked yet.
  const pending: [Holder, Holder][] = [[root, { value: JSON.parse(pieces.join('"')) }]]
  for (let pair = pending.pop(); pair; pair = pending.pop()) {
    const [holder, quoted] = pair
    for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
      const member = holder[key]
      const copy = quoted[key]
      if (typeof member === "number" && typeof copy === "string") holder[key] = new ExactNumber(copy)
      else if (typeof member === "object" && member) pending.push([member as Holder, copy as Holder])
    }
  }
  return root.value
}

/** `JSON.parse` for a tool's arguments, its result or a schema: every number keeps its digits. */
export function parseExactJson(json: string): unknown {
  const value = JSON.parse(json)
  const cuts: number[] = []
  findInexact(json, skipSpace(json, 0, 1), cuts)
  return withDigits(value, json, cuts)
}

/** The keys under which the protocols put arguments, results and schemas, where a list is one of those too. */
const LIST_PAYLOADS = new Set(["json", "result", "partialArgs"])
/** The same for objects and numbers. A list under `input` or `output` is a conversation. */
const PAYLOADS = new Set([
  ...LIST_PAYLOADS,
  ...["input", "arguments", "args", "output", "functionResponse", "function_response"],
  ...["parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema"],
  ...["schema", "format", "json_schema", "guided_json"],
  ...["responseSchema", "response_schema", "responseJsonSchema", "response_json_schema"],
])

/** The position of the first character from `at` on, in the direction `step`, that is not white space. */
function skipSpace(json: string, at: number, step: 1 | -1): number {
  let found = at
  while (json.charCodeAt(found) <= SPACE) found += step
  return found
}

/** Where the value after this colon starts, if the colon ends the key of a payload. Otherwise -1. */
function payloadAfter(json: string, colon: number): number {
  const quote = skipSpace(json, colon - 1, -1)
  // Inside a string every quote is escaped, so this rules out a text that itself holds JSON.
  if (json.charCodeAt(quote) !== QUOTE || json.charCodeAt(quote - 1) === BACKSLASH) return -1
  const start = skipSpace(json, colon + 1, 1)
  if (json.charCodeAt(start) === QUOTE) return -1
  // If that quote opens a string, as in `":"`, this is the punctuation between two strings, which is no key's name.
  const key = json.slice(json.lastIndexOf('"', quote - 1) + 1, quote)
  return (json.charCodeAt(start) === OPEN_BRACKET ? LIST_PAYLOADS : PAYLOADS).has(key) ? start : -1
}

/**
 * `JSON.parse` for a protocol's request, reply, event or history. Numbers keep their digits in tools' arguments, in
 * results and in schemas. Any other, such as `"temperature": 1.0`, is a plain number.
 */
export function parseWireJson(json: string): unknown {
  const value = JSON.parse(json)
  const cuts: number[] = []
  // Hopping from colon to colon is several times quicker than a regular expression, which reads every character.
  for (let colon = json.indexOf(":"); colon >= 0; ) {
    const start = payloadAfter(json, colon)
    colon = json.indexOf(":", start < 0 ? colon + 1 : findInexact(json, start, cuts))
  }
  return withDigits(value, json, cuts)
}
