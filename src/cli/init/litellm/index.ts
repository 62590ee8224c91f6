import { stringify } from "smol-toml"
import { messageOf } from "../../../../adapters/internal/errors.js"
import { isObject, type JsonObject, omit } from "../../../../adapters/util/json.js"
import { parseConfig } from "../../../config/config.js"
import { configError } from "../../../config/errors.js"
import { type ConvertedDeployment, convertDeployment, PLACEHOLDER_ENV } from "./convert-deployment.js"
import { convertRouting } from "./convert-routing.js"
import { Fields, type Surroundings, Unconvertible, variableIn } from "./fields.js"
import { type LiteLlmConfig, readLiteLlm, SECTIONS } from "./read-file.js"
import { type Note, Tables } from "./tables.js"

const MOST_RETRIES = 10

function surroundingsOf({ environment_variables: own, litellm_settings }: LiteLlmConfig): Surroundings {
  const variables: Surroundings["variables"] = {}
  for (const [name, value] of [...Object.entries(process.env), ...Object.entries(isObject(own) ? own : {})]) {
    const other = variableIn(value)
    variables[name] = other ? variables[other] : String(value ?? "").trim() || undefined
  }
  const address = litellm_settings.api_base
  const variable = variableIn(address)
  return { variables, sharedAddress: variable ? variables[variable] : address ? String(address) : undefined }
}

function convertModels(file: LiteLlmConfig, note: Note): Tables {
  const { model_list, credential_list } = file
  const surroundings = surroundingsOf(file)
  const groups = new Map<string, ConvertedDeployment[]>()
  for (const entry of model_list) {
    const name = surroundings.variables[variableIn(entry.model_name) ?? ""] ?? entry.model_name
    try {
      const deployment = convertDeployment(entry, credential_list, surroundings, (text) => note(name, text))
      groups.set(name, [...(groups.get(name) ?? []), deployment])
    } catch (error) {
      if (!(error instanceof Unconvertible)) throw error
      note(name, `a deployment was left out: ${error.message}`)
    }
  }
  const tables = new Tables(groups, note)
  // Wildcards go first, because their providers' names are part of what clients ask for.
  const ordered = [...groups].sort(([a], [b]) => Number(b.endsWith("/*")) - Number(a.endsWith("/*")))
  for (const [name, deployments] of ordered) tables.addGroup(name, deployments)
  return tables
}

function convertKeys(general: Fields, note: Note): JsonObject[] | undefined {
  if (general.take("database_url"))
    note("database_url", 'its keys, teams and spend were not read. Make keys with "dragoman keys add"')
  const masterKey = general.take("master_key")
  if (!masterKey) return undefined
  const key_env = variableIn(masterKey) ?? "MASTER_KEY"
  if (!variableIn(masterKey)) note("master_key", `put it in the variable ${key_env}`)
  return [{ name: "master", key_env, admin: true }]
}

/** A configuration that serves what LiteLLM's does. It names the variables that hold keys, and never a key. */
export async function convertLiteLlm(path: string) {
  const file = await readLiteLlm(path)
  /** What was not converted, and what a person must still do. None quotes a secret. */
  const notes = new Set<string>()
  const note: Note = (subject, text) => notes.add(`${subject}: ${text}`.replace(/\p{Cc}+/gu, " "))
  const tables = convertModels(file, note)
  if (tables.providers.size === 0)
    throw configError(path, "", `no model could be converted.\n${[...notes].join("\n")}`)
  const settings = new Fields({ ...file.litellm_settings, ...file.router_settings })
  const general = new Fields(file.general_settings)
  convertRouting(settings, tables, note)
  // Each deployment has taken its address from this.
  if (!variableIn(file.litellm_settings.api_base)) settings.take("api_base")
  const retries = settings.number("num_retries")
  const keys = convertKeys(general, note)
  // Dragoman always adapts a request to its model.
  settings.take("drop_params", "modify_params")
  const unread = [...settings.unread, ...general.unread, ...new Fields(omit(file, SECTIONS)).unread]
  if (unread.length > 0) note("settings", `not converted: ${unread.join(", ")}`)
  const content = {
    server: retries === undefined ? undefined : { retries: Math.min(retries, MOST_RETRIES) },
    providers: Object.fromEntries(tables.providers),
    models: Object.fromEntries(tables.models),
    keys,
  }
  // TOML has no null.
  const toml = stringify(JSON.parse(JSON.stringify(content, (_, value) => value ?? undefined))).trimEnd()
  try {
    parseConfig(toml, "", PLACEHOLDER_ENV, false, new Set())
  } catch (error) {
    note("this file needs an edit before it loads", messageOf(error))
  }
  const head = ['Converted from LiteLLM. "dragoman doctor" checks it.', ...notes].map((line) => `# ${line}\n`)
  return { text: `${head.join("")}\n${toml}\n`, models: tables.models.size, notes: [...notes] }
}
