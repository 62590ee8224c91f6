import { isObject, type JsonObject, lookup } from "../../../../adapters/util/json.js"
import { PRESETS } from "../../../config/presets.js"
import { convertAddress } from "./convert-address.js"
import { type Fields, Unconvertible, variableIn } from "./fields.js"

/** A provider's table, before deployments that share one are joined. */
export interface ProviderDraft {
  /** The provider's name, unless another has taken it. */
  name: string
  base_url?: string
  key?: { variable: string } | { literal: string }
  rest: JsonObject
}

/** LiteLLM's prefixes that have a preset of another name. `openai_like` and similar ones mean any Chat Completions server. */
const PREFIXES: Record<string, string> = {
  gemini: "google",
  vertex_ai: "vertex",
  vertex_ai_beta: "vertex",
  bedrock_converse: "bedrock",
  bedrock_mantle: "bedrock-mantle",
  together_ai: "together",
  ollama_chat: "ollama",
  hosted_vllm: "vllm",
  lm_studio: "lmstudio",
  "text-completion-openai": "openai",
}
const ANY_SERVER = /^(openai|openai_like|custom_openai|litellm_proxy)$/

/** For an id without a prefix. */
const BARE_IDS: [RegExp, string][] = [
  [/^(gpt-|chatgpt-|o\d|text-embedding-|ft:gpt)/, "openai"],
  [/^claude-/, "anthropic"],
  [/^gemini-/, "vertex_ai"],
  [/^(\w+\.)?(anthropic|amazon|meta|mistral|cohere)\./, "bedrock"],
]

export function splitModel(params: Fields): { prefix: string; id: string } {
  const model = params.text(["model"]) ?? ""
  const named = params.text(["custom_llm_provider"]) ?? BARE_IDS.find(([ids]) => ids.test(model))?.[1]
  const prefix = String(named ?? model.split("/")[0])
  if (!named && !model.includes("/")) throw new Unconvertible(`"${model}" names no provider`)
  const id = model.startsWith(`${prefix}/`) ? model.slice(prefix.length + 1) : model
  return { prefix, id: id.replace(/^((converse|invoke|responses)\/|gemini\/(?=\d+$))/, "") }
}

const STANDARD_AWS = {
  aws_access_key_id: "AWS_ACCESS_KEY_ID",
  aws_secret_access_key: "AWS_SECRET_ACCESS_KEY",
  aws_session_token: "AWS_SESSION_TOKEN",
}

function awsSettings(params: Fields, note: (text: string) => void): JsonObject {
  for (const [name, variable] of Object.entries(STANDARD_AWS)) {
    const value = params.take(name)
    if (value !== undefined && variableIn(value) !== variable)
      note(`put its ${name} in ${variable}, or in a profile`)
  }
  const region =
    params.text(["aws_region_name"], /^AWS_(DEFAULT_)?REGION$/) ??
    params.surroundings.variables.AWS_REGION_NAME
  if (!region) note("set AWS_REGION, or give its provider a region")
  return { region, profile: params.text(["aws_profile_name"]) }
}

function googleSettings(params: Fields, note: (text: string) => void): JsonObject {
  const credentials = params.take("vertex_credentials", "vertex_ai_credentials")
  const credentials_env = variableIn(credentials)
  if (credentials && !credentials_env) note("put its vertex_credentials in GOOGLE_APPLICATION_CREDENTIALS")
  const { VERTEXAI_PROJECT, VERTEXAI_LOCATION } = params.surroundings.variables
  const project =
    params.text(["vertex_project", "vertex_ai_project"], /^GOOGLE_CLOUD_PROJECT$/) ?? VERTEXAI_PROJECT
  if (!project) note("set GOOGLE_CLOUD_PROJECT, or give its provider a project")
  return {
    project,
    location:
      params.text(["vertex_location", "vertex_ai_location"], /^GOOGLE_CLOUD_LOCATION$/) ?? VERTEXAI_LOCATION,
    credentials_env,
  }
}

/** A header that may hold a secret is not copied. */
function headersOf(params: Fields, note: (text: string) => void): JsonObject | undefined {
  const given = params.take("extra_headers", "headers")
  const kept = Object.entries(isObject(given) ? given : {}).filter(([name, value]) => {
    const secret = variableIn(value) || /auth|key|token|secret|cookie/i.test(name)
    if (secret) note(`its header ${name} was not converted, since it may hold a secret`)
    return !secret
  })
  return kept.length > 0 ? Object.fromEntries(kept.map(([name, value]) => [name, String(value)])) : undefined
}

/** LiteLLM's variables for a deployment that names no key, where they are not the preset's. */
const KEY_VARIABLES: Record<string, string[]> = {
  openai: ["OPENAI_API_KEY"],
  custom_openai: ["OPENAI_API_KEY"],
  openai_like: ["OPENAI_LIKE_API_KEY"],
  litellm_proxy: ["LITELLM_PROXY_API_KEY"],
  google: ["GOOGLE_API_KEY"],
  together: ["TOGETHER_API_KEY", "TOGETHER_AI_API_KEY", "TOGETHERAI_API_KEY"],
  vllm: ["HOSTED_VLLM_API_KEY"],
  lmstudio: ["LM_STUDIO_API_KEY"],
}

function apiKeyOf(preset: string, params: Fields): ProviderDraft["key"] {
  const given = params.take("api_key") ?? (preset === "azure" ? "os.environ/AZURE_API_KEY" : undefined)
  const usual = lookup(KEY_VARIABLES, preset)?.find((name) => params.surroundings.variables[name])
  const variable = given === undefined ? usual : variableIn(given)
  return variable ? { variable } : given === undefined ? undefined : { literal: String(given) }
}

export function convertProvider(prefix: string, params: Fields, note: (text: string) => void): ProviderDraft {
  const name = lookup(PREFIXES, prefix) ?? prefix
  const preset = lookup(PRESETS, name)
  if (!preset && !ANY_SERVER.test(name))
    throw new Unconvertible(`Dragoman has no preset for the provider "${prefix}"`)
  const { base_url, quirks } = convertAddress(name, params, note)
  // LiteLLM calls any server of OpenAI's Chat protocol "openai".
  const isAnyServer = !preset || (name === "openai" && base_url && !base_url.includes("//api.openai.com"))
  const cloud = preset?.cloud && (preset.cloud.vendor === "aws" ? awsSettings : googleSettings)(params, note)
  const kind = isAnyServer ? { protocol: "openai-chat" } : { preset: name }
  return {
    name: isAnyServer ? "server" : name,
    base_url,
    key: apiKeyOf(name, params),
    rest: { ...kind, ...cloud, headers: headersOf(params, note), quirks },
  }
}
