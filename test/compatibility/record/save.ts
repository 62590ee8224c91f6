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

/** Adds a key with limits and one that is revoked. `post` asks as an admin. Gives each key, and the status it gets. */
export async function addKeys(post, place) {
  const limits = { models: ["*"], requests_per_minute: 60, tokens_per_day: 5000, dollars_per_month: 2.5 }
  const active = await post("/admin/keys", { name: `zoë-${place}`, expires_at: "2999-01-01", ...limits })
  const revoked = await post("/admin/keys", { name: `gone-${place}` })
  await post("/admin/keys/revoke", { name: `gone-${place}` })
  const { keys } = await post("/admin/keys")
  const listed = ({ name }) => ({ ...keys.find((key) => key.name === name), spent: {} })
  return [
    { secret: active.key, status: 200, listed: listed(active) },
    { secret: revoked.key, status: 401, listed: listed(revoked) },
  ]
}
