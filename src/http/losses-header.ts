import type { Loss } from "../../adapters/internal/losses.js"

const HEADER_LIMIT = 4096
const PATH_LIMIT = 120

/** A header holds ASCII only, and loss paths hold the client's own field names. */
function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[^ -~]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )
}

/** The losses that fit in a header, those of meaning first. */
export function lossesHeader(losses: Loss[]): string {
  const entries: string[] = []
  let size = 0
  for (const loss of losses.toSorted(
    (a, b) => Number(a.action === "ignored") - Number(b.action === "ignored"),
  )) {
    const entry = asciiJson({ ...loss, path: loss.path.slice(0, PATH_LIMIT) })
    size += entry.length + 1
    if (size > HEADER_LIMIT) break
    entries.push(entry)
  }
  return `[${entries.join(",")}]`
}
