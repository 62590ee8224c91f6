import { createHash } from "node:crypto"
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { gunzipSync } from "node:zlib"
import { scratchFolder } from "../support/processes.js"

/** The frozen files of one release. */
export class Release {
  constructor(readonly name) {}

  path(file) {
    return join(import.meta.dirname, this.name, file)
  }

  json(file) {
    return JSON.parse(readFileSync(this.path(file), "utf8"))
  }

  jsonIfAny(file) {
    return existsSync(this.path(file)) ? this.json(file) : undefined
  }

  /** Adds copies of its stored responses to a home folder, under new names. Gives how many the folder then holds. */
  addResponses(home, count) {
    const folder = join(home, "responses")
    const originals = readdirSync(folder).map((name) => readFileSync(join(folder, name)))
    for (let at = 0; at < count; at++) {
      const name = `${createHash("sha256").update(`${at}`).digest("hex")}.json`
      writeFileSync(join(folder, name), originals[at % originals.length])
    }
    return originals.length + count
  }

  /** A configuration whose providers are all at this address. */
  config(name, providerUrl) {
    const text = readFileSync(this.path(`config/${name}.toml`), "utf8")
    return text.replaceAll("http://provider.invalid", providerUrl)
  }

  /** A fresh copy of its DRAGOMAN_HOME. The files are new, so none has expired. */
  copyHome() {
    const home = scratchFolder()
    cpSync(this.path("home"), home, { recursive: true })
    for (const name of readdirSync(home, { recursive: true }).filter((name) => name.endsWith(".gz"))) {
      const path = join(home, name)
      writeFileSync(path, gunzipSync(readFileSync(path)))
      renameSync(path, path.slice(0, -".gz".length))
    }
    return home
  }
}

export const RELEASES = readdirSync(import.meta.dirname)
  .filter((name) => /^v\d+$/.test(name))
  .map((name) => new Release(name))

/** Replaces a day where it stands alone, and leaves times such as a key's `created_at`. */
export const redate = (text, from, to) => text.replace(new RegExp(`${from}(?!T)`, "g"), to)

export const DAY_MS = 86_400_000
export const dayOf = (ms) => new Date(ms).toISOString().slice(0, 10)
