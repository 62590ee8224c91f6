import { expect, test } from "vitest"
import { parseConfig } from "../../src/config/config.js"
import { Directory } from "../../src/gateway/routing/directory.js"

const PROVIDER = '[providers.router]\npreset = "ollama"\n'
const directoryOf = (toml) => new Directory(parseConfig(toml, "file", {}), undefined, new Map())

test.each([
  ["[models.qwen3:8b]", 'quote the name, as in [models."qwen3:8b"]'],
  ["[models.team/qwen3.5]", 'quote the name, as in [models."team/qwen3.5"]'],
  ["[server]\nhost = localhost", "put a text value in quotes"],
  ["[server]\ndefault-model = 'a'", "unknown key; did you mean default_model?"],
  ["[model.a]", "unknown key; did you mean models?"],
  ["[server]\nzebra = 1", "unknown key; the keys here are host, port"],
  [`${PROVIDER}timeouts = { conect = 1 }`, "timeouts.conect: unknown key; did you mean connect?"],
  ["[providers.a]\npreset = 'antropic'", 'did you mean "anthropic"?'],
  [`${PROVIDER}[models.a]\nprovider = "ruoter"`, 'did you mean "router"?'],
  [`${PROVIDER}[models.a]\nprovider = "router"\nfallback = "ruter/x"`, 'Did you mean "router/x"?'],
  [`server.small_model = "tinny"\n${PROVIDER}[models.tiny]\nprovider = "router"`, 'Did you mean "tiny"?'],
])("a mistake in %j gets the nearest fix", (toml, advice) => {
  expect(() => directoryOf(toml)).toThrow(advice)
})

test.each([
  ["claude-*", "small"],
  ["*haiku*", "aliased"],
])("with an alias %s, Haiku's requests go to the %s model", (alias, expected) => {
  const models = `[models.small]\nprovider = "router"\n[models.aliased]\nprovider = "router"\naliases = ["${alias}"]`
  const directory = directoryOf(`server.small_model = "small"\n${PROVIDER}${models}`)
  for (const name of ["claude-haiku-4-5", "claude-3-5-haiku-latest"])
    expect(directory.find(name, true).model).toBe(expected)
})
