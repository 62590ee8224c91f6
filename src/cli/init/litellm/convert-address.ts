import type { Quirks } from "../../../../adapters/transform/quirks.js"
import { lookup } from "../../../../adapters/util/json.js"
import { type Fields, Unconvertible } from "./fields.js"

/** The variables from which LiteLLM takes the address of a deployment that names none, by our name for its provider. */
const ADDRESS_VARIABLES: Record<string, string[]> = {
  openai: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
  custom_openai: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
  openai_like: ["OPENAI_LIKE_API_BASE"],
  litellm_proxy: ["LITELLM_PROXY_API_BASE"],
  azure: ["AZURE_API_BASE"],
  anthropic: ["ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"],
  google: ["GEMINI_API_BASE"],
  vertex: ["VERTEXAI_API_BASE"],
  bedrock: ["AWS_BEDROCK_RUNTIME_ENDPOINT"],
  "bedrock-mantle": ["BEDROCK_MANTLE_API_BASE"],
  openrouter: ["OPENROUTER_API_BASE"],
  deepseek: ["DEEPSEEK_API_BASE"],
  groq: ["GROQ_API_BASE"],
  mistral: ["MISTRAL_AZURE_API_BASE", "MISTRAL_API_BASE"],
  xai: ["XAI_API_BASE"],
  together: ["TOGETHER_AI_API_BASE"],
  cerebras: ["CEREBRAS_API_BASE"],
  ollama: ["OLLAMA_API_BASE"],
  vllm: ["HOSTED_VLLM_API_BASE"],
  lmstudio: ["LM_STUDIO_API_BASE"],
}

/** For these providers, the `api_base` of `litellm_settings` comes before the variables. */
const TAKE_SHARED_ADDRESS = /^(openai|custom_openai|azure|anthropic|google|ollama)$/

interface Address {
  base_url?: string
  quirks?: Quirks
}

function addressLiteLlmCalls(
  provider: string,
  params: Fields,
  note: (text: string) => void,
): string | undefined {
  const { variables, sharedAddress } = params.surroundings
  const own = params.text(["api_base", "base_url", "aws_bedrock_runtime_endpoint"])
  if (own) return own
  if (sharedAddress && TAKE_SHARED_ADDRESS.test(provider)) return sharedAddress
  const variable = lookup(ADDRESS_VARIABLES, provider)?.find((name) => variables[name])
  if (variable) note(`its address is the one in ${variable}`)
  return variable && variables[variable]
}

/** LiteLLM puts `/models/…` straight after Gemini's address, where we would add `/v1beta` first. */
function geminiAddress(base_url: string, path: string): Address {
  if (path.endsWith("/v1beta")) return { base_url }
  return { base_url, quirks: { api_version: path.endsWith("/v1") && "v1" } }
}

/** LiteLLM takes a Vertex address with a path for the whole URL of one model. */
function vertexAddress(address: string, path: string): Address {
  if (/^(\/v1(beta1)?)?$/.test(path)) return { base_url: new URL(address).origin }
  const [base_url] = /^.*\/projects\/[^/]+\/locations\/[^/]+(?=\/publishers\/)/.exec(address) ?? []
  if (base_url) return { base_url }
  throw new Unconvertible("its api_base is a URL that Dragoman cannot split into a base_url and a model")
}

/** The provider's settings with which Dragoman calls the same URLs as LiteLLM does. */
export function convertAddress(provider: string, params: Fields, note: (text: string) => void): Address {
  const address = addressLiteLlmCalls(provider, params, note)
  if (provider === "azure") {
    // Azure's v1 routes need no api_version.
    params.take("api_version")
    if (!address) throw new Unconvertible("it has no api_base")
    return { base_url: `${address.replace(/\/*(\/openai\b.*)?$/, "")}/openai/v1` }
  }
  if (!address || !URL.canParse(address)) return { base_url: address }
  const path = new URL(address).pathname.replace(/\/+$/, "")
  if (provider === "google") return geminiAddress(address, path)
  return provider === "vertex" ? vertexAddress(address, path) : { base_url: address }
}
