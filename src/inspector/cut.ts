/** The most that is kept of one text, in bytes of UTF-8. */
export const TEXT_LIMIT = 2_000_000

/** Ends a text that was too long to keep whole. */
export const CUT = "\n… (the rest is not kept)"

/** A slice alone would keep the whole text alive. */
export function bounded(text: string): string {
  return text.length > TEXT_LIMIT ? structuredClone(text.slice(0, TEXT_LIMIT) + CUT) : text
}
