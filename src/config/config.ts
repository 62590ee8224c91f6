import { parse, TomlError } from "smol-toml"
import type { JsonObject } from "../../adapters/util/json.js"
import type { CloudHost } from "./clouds.js"
import { checkCommandModel } from "./command.js"
import { type Environment, requireSecret, type UnsetVariables } from "./environment.js"
import { checkConfig, configError } from "./errors.js"
import { type MigrationNotice, migrateModel, withoutFormerKeys } from "./migrate-llama-server.js"
import { type ProviderConfig, resolveProvider } from "./provider.js"
import {
  type ConfigFile,
  fileSchema,
  type KeyConfig,
  localModelSchema,
  type ModelConfig,
  remoteModelSchema,
} from "./schema.js"
import { resolveSearch, type SearchConfig } from "./search.js"
import { nearestName } from "./suggest.js"

export interface ApiKey extends KeyConfig {
  secret: string
}

/** The file's tables, with their secrets, presets and models resolved. */
export interface Config extends Omit<ConfigFile, "search" | "providers" | "models" | "keys"> {
  /** The file that it came from, for messages. */
  origin: string
  search?: SearchConfig
  providers: Map<string, ProviderConfig>
  models: Map<string, ModelConfig>
  keys: ApiKey[]
  /** What the user should hear once: how entries in an earlier release's form were read. */
  notices: MigrationNotice[]
  /** The provider that is sent every name which nothing else claims. */
  passThrough?: string
  cloudHost?: CloudHost
}

/** What a line that cannot be read has often picked up on its way into the file. */
const HINTS: [sign: RegExp, advice: string][] = [
  [/\r./, "save it with LF or CRLF line endings"],
  [/"[^"]*\\/, "write a Windows path in single quotes"],
  [/[“”‘’]/, "use straight quotes"],
  [/[\u00a0\u2000-\u200b\u202f\u3000]/, "it holds a space that is not a plain one; type the line again"],
  [/^\s*```/, "remove the Markdown fence"],
  [/^\s*[\w-]+\s*=\s*[A-Za-z~./]/, "put a text value in quotes"],
]

/** For a heading such as `[models.qwen3:8b]`, whose name holds a character that TOML allows only in quotes. */
function quotingHint(line: string): string | undefined {
  const [, table, name] = /^\s*\[(models|providers)\.([\w .:/@+*-]+)\]/.exec(line) ?? []
  return name && /[^\w.-]/.test(name.trim()) ? `quote the name, as in [${table}."${name.trim()}"]` : undefined
}

function parseToml(text: string, origin: string): unknown {
  try {
    return parse(text)
  } catch (error) {
    if (!(error instanceof TomlError)) throw error
    // The parser's message goes on to quote the file, which may hold a key pasted by mistake.
    const reason = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "") ?? ""
    const line = text.split("\n")[error.line - 1] ?? ""
    const hint = quotingHint(line) ?? HINTS.find(([sign]) => sign.test(line))?.[1]
    throw configError(
      origin,
      `line ${error.line}, column ${error.column}`,
      hint ? `${reason} (${hint})` : reason,
    )
  }
}

/** On the Worker, a model that names no provider is some machine's, and needs no file. */
export function parseConfig(
  text: string,
  origin: string,
  env: Environment,
  onWorker = false,
  unset?: UnsetVariables,
): Config {
  const source = { origin, env, unset }
  const file = checkConfig(fileSchema, parseToml(text, origin), origin, "")
  const config: Config = {
    ...file,
    origin,
    search: file.search && resolveSearch(file.search, source),
    providers: new Map(),
    models: new Map(),
    keys: file.keys.map((key, at) => ({
      ...key,
      secret: requireSecret(source, key.key_env, `keys[${at}].key_env`),
    })),
    notices: [],
  }
  for (const [name, table] of Object.entries(file.providers)) {
    if (name.includes("/"))
      throw configError(origin, `providers.${name}`, "a provider's name cannot hold a slash")
    config.providers.set(name, resolveProvider(name, table, source, `providers.${name}`))
  }
  for (const [name, table] of Object.entries(file.models))
    config.models.set(name, checkModel(name, table, config, onWorker))
  return config
}

/** Such a configuration gets the default model. */
export function namesNothing({ models, providers }: Config): boolean {
  return models.size === 0 && providers.size === 0
}

/** The keys that say what runs a model also choose the schema of its table. */
function parseModel(name: string, table: JsonObject, config: Config, onWorker: boolean): ModelConfig {
  const { origin } = config
  const key = `models.${name}`
  // A misspelt key counts too, so that the error suggests the right one.
  if (nearestName("command", Object.keys(table))) {
    if (!onWorker) return checkCommandModel(table, origin, key)
    throw configError(origin, `${key}.command`, "only a machine's own configuration file can name a command")
  }
  if ("provider" in table || "model" in table) return checkConfig(remoteModelSchema, table, origin, key)
  if (onWorker) return checkConfig(localModelSchema, { gguf: name, ...withoutFormerKeys(table) }, origin, key)
  const migration = migrateModel(table, origin, key)
  if (!migration) return checkConfig(localModelSchema, table, origin, key)
  config.notices.push(migration.notice)
  return parseModel(name, migration.table, config, onWorker)
}

function checkModel(name: string, table: JsonObject, config: Config, onWorker: boolean): ModelConfig {
  const { origin, providers, models } = config
  const key = `models.${name}`
  const runsBy = ["command", "gguf"].find((field) => table[field])
  const [inner] =
    Object.entries(table).find(([, value]) => typeof value === "object" && !Array.isArray(value)) ?? []
  if (inner && !(inner in localModelSchema.shape) && !runsBy && !table.provider) {
    throw configError(origin, key, `a name with a dot needs quotes, as in [models."${name}.${inner}"]`)
  }
  if (runsBy && table.provider) throw configError(origin, key, `has both ${runsBy} and provider; choose one`)
  const model = parseModel(name, table, config, onWorker)
  if ("provider" in model && !providers.has(model.provider)) {
    const nearest = nearestName(model.provider, providers.keys())
    const advice = nearest ? `; did you mean "${nearest}"?` : ""
    throw configError(origin, `${key}.provider`, `there is no [providers.${model.provider}] table${advice}`)
  }
  for (const [other, { aliases }] of models) {
    const shared = aliases.find((alias) => model.aliases.includes(alias))
    if (shared) throw configError(origin, `${key}.aliases`, `"${shared}" is already an alias of ${other}`)
  }
  return model
}
