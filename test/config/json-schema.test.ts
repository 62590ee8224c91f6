import { readdirSync } from "node:fs"
import { join } from "node:path"
import { Validator } from "@cfworker/json-schema"
import { parse } from "smol-toml"
import { expect, test } from "vitest"
import { buildSchema } from "../../scripts/config-schema/build.js"
import { parseConfig } from "../../src/config/config.js"
import { PAGES, read } from "../docs/pages.js"
import { ROOT } from "../support/processes.js"

const validator = new Validator(JSON.parse(read("dragoman.schema.json")), "7")
const errorsIn = (toml) => validator.validate(parse(toml)).errors

const RELEASED = readdirSync(join(ROOT, "test/compatibility"), { recursive: true })
  .filter((path) => path.endsWith(".toml"))
  .map((path) => join("test/compatibility", path))

test("dragoman.schema.json is what `npm run schema` writes", () => {
  expect(JSON.parse(read("dragoman.schema.json"))).toEqual(buildSchema())
})

test.each([...RELEASED, "deploy/dragoman.toml"])("it accepts %s", (path) => {
  expect(errorsIn(read(path))).toEqual([])
})

test("it accepts the manual's examples", () => {
  const examples = PAGES.flatMap((page) => [...read(page).matchAll(/^```toml\n(.*?)^```/gms)])
  expect(examples.length).toBeGreaterThan(10)
  for (const [, toml] of examples) expect(errorsIn(toml), toml).toEqual([])
})

test.each([
  ["sever.port = 1", "sever"],
  ["server.port = 70000", "server.port"],
  ['server.log = "loud"', "server.log"],
  ["search.results = 3", "search.engine"],
  ['keys = [{ name = "a", key_env = "sk-secret" }]', "key_env"],
  ['providers.a = { preset = "openai", base_url = 1 }', "base_url"],
  ['providers.a = { preset = "openai", quirks = { visoin = false } }', "visoin"],
  ['models.a = { gguf = "a.gguf", micro_batch = 32 }', "models.a.micro_batch: must be at least 64"],
  ['models.a = { gguf = "a.gguf", fallback_on = "sometimes" }', "fallback_on"],
  ['models.a = { gguf = "a.gguf", provider = "b" }', "choose one"],
  ['models.a.command = "server --port {port}"', "models.a.command"],
])("it refuses %s, as the server does", (toml, message) => {
  expect(errorsIn(toml)).not.toEqual([])
  expect(() => parseConfig(toml, "file", {})).toThrow(message)
})
