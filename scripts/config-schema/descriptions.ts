import { readFileSync } from "node:fs"

// The schema's descriptions come from the manual's tables, so that each key is explained in one place.

const DOCS = new URL("../../docs/", import.meta.url)

/** A page in docs/, and a heading on it. With no heading, the whole page. */
export type Section = [page: string, heading?: string]

function textOf([page, heading]: Section): string {
  const text = readFileSync(new URL(page, DOCS), "utf8")
  if (!heading) return text
  const section = text.split(/^#{2,} /m).find((one) => one.startsWith(`${heading}\n`))
  if (!section) throw new Error(`docs/${page} has no heading ${heading}`)
  return section
}

function withoutLinks(markdown: string): string {
  return markdown.replace(/\[((?:`[^`]*`|[^\]`])*)\]\([^)]*\)/g, "$1")
}

/** Maps each key in a row's first cell to the row's last cell. The first row that names a key wins. */
export function descriptionsIn(sections: Section[]): Map<string, string> {
  const descriptions = new Map<string, string>()
  const lines = sections.flatMap((section) => textOf(section).split("\n"))
  for (const row of lines.filter((line) => line.startsWith("| `"))) {
    const cells = row.slice(1, -1).split("|")
    const meaning = withoutLinks(cells.at(-1)?.trim() ?? "")
    for (const [, key = ""] of cells[0]?.matchAll(/`(\w+)`/g) ?? [])
      if (!descriptions.has(key)) descriptions.set(key, meaning)
  }
  return descriptions
}
