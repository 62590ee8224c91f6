const TEXT_LIMIT = 2_000_000

/** Ends a text that was too long to keep whole. */
export const CUT = "\n… (the rest is not kept)"

/** Cuts a long text. The result is cloned, since a slice would keep the whole text in memory. */
export function bounded(text: string): string {
  return text.length > TEXT_LIMIT ? structuredClone(text.slice(0, TEXT_LIMIT) + CUT) : text
}
