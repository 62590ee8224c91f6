import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { ROOT } from "../support/processes.js"

/** The manual's pages, as paths from the repository's root. */
export const PAGES = ["", "docs/"].flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => folder + name),
)

export function read(path) {
  return readFileSync(join(ROOT, path), "utf8")
}
