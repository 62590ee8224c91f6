// Pieces of GBNF, as text.

/** GBNF for exactly this text. */
export function literal(text: string): string {
  return `"${[...text].map((char) => escapeChar(char.codePointAt(0) ?? 0)).join("")}"`
}

export function escapeChar(code: number): string {
  if (code >= 0x20 && code < 0x7f && !'"\\[]^-'.includes(String.fromCharCode(code)))
    return String.fromCharCode(code)
  return code < 0x100
    ? `\\x${code.toString(16).padStart(2, "0")}`
    : `\\U${code.toString(16).padStart(8, "0")}`
}

export function oneOf(alternatives: readonly string[]): string {
  return `(${[...new Set(alternatives)].join(" | ")})`
}

/** A counted repetition is unrolled into a rule for each count, so its length is limited. */
export const MAX_REPEAT = 1000

export function repeat(item: string, min: number, max: number | undefined): string {
  return max === 0 ? "" : `(${item}){${min},${max ?? ""}}`
}
