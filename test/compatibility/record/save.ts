import { mkdirSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { Release } from "../releases.js"

if (!process.env.RELEASE) throw new Error("Set RELEASE to the folder to record into, such as v2")
export const release = new Release(process.env.RELEASE)

/** Fails if the file exists, since a release's files are never replaced. */
export function save(file, bytes) {
  mkdirSync(dirname(release.path(file)), { recursive: true })
  writeFileSync(release.path(file), bytes, { flag: "wx" })
}

/** One line for each member, which keeps a file both short and searchable. */
export function saveJson(file, value) {
  const list = Array.isArray(value)
  const lines = Object.entries(value).map(
    ([key, member]) => (list ? "" : `"${key}": `) + JSON.stringify(member),
  )
  save(file, `${list ? "[" : "{"}\n${lines.join(",\n")}\n${list ? "]" : "}"}\n`)
}
