import type { ProviderProtocol } from "../../adapters/registry.js"
import type { Quirks } from "../../adapters/transform/quirks.js"
import type { CloudPreset } from "./clouds.js"

/** A preset's name is also the issuer of its seals, unless it names another. */
export interface Preset {
  protocol: ProviderProtocol
  /** Absent where every account has its own. */
  base_url?: string
  /** Absent for servers that people run themselves, which usually ask for no key. */
  api_key_env?: string
  cloud?: CloudPreset
  issuer?: string
  quirks?: Quirks
}

const OPENAI_QUIRKS: Quirks = {
  tool_ids: "short",
  // These three apply when `protocol` is set to openai-chat.
  max_tokens_field: "max_completion_tokens",
  developer_role: true,
  reasoning_history: "none",
}

const SAMPLERS = ["top_k", "min_p", "repetition_penalty"]

/** A server that people run themselves, which leaves thinking to the model's template. */
function selfHosted(port: number, accepts: string[], quirks?: Quirks): Preset {
  return {
    protocol: "openai-chat",
    base_url: `http://127.0.0.1:${port}/v1`,
    quirks: {
      accepts: [...accepts, "chat_template_kwargs"],
      reasoning_control: "chat_template_kwargs",
      ...quirks,
    },
  }
}

function chat(base_url: string, api_key_env: string, quirks: Quirks): Preset {
  return { protocol: "openai-chat", base_url, api_key_env, quirks }
}

/** A new provider is one row here. */
export const PRESETS: Record<string, Preset> = {
  openai: {
    protocol: "openai-responses",
    base_url: "https://api.openai.com/v1",
    api_key_env: "OPENAI_API_KEY",
    quirks: OPENAI_QUIRKS,
  },
  azure: {
    protocol: "openai-responses",
    api_key_env: "AZURE_OPENAI_API_KEY",
    quirks: { ...OPENAI_QUIRKS, key_header: "api-key" },
  },
  anthropic: {
    protocol: "anthropic",
    base_url: "https://api.anthropic.com",
    api_key_env: "ANTHROPIC_API_KEY",
    quirks: { one_sampler: true },
  },
  google: {
    protocol: "gemini",
    base_url: "https://generativelanguage.googleapis.com",
    api_key_env: "GEMINI_API_KEY",
  },
  vertex: { protocol: "gemini", base_url: "https://{vertex}", cloud: { vendor: "google" } },
  bedrock: {
    protocol: "bedrock",
    base_url: "https://bedrock-runtime.{region}.amazonaws.com",
    cloud: { vendor: "aws", service: "bedrock" },
  },
  "bedrock-mantle": {
    protocol: "anthropic",
    base_url: "https://bedrock-mantle.{region}.api.aws/anthropic",
    cloud: { vendor: "aws", service: "bedrock-mantle" },
    issuer: "anthropic",
    quirks: { one_sampler: true },
  },
  openrouter: chat("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", {
    accepts: SAMPLERS,
    reasoning_control: "reasoning",
    reasoning_history: "reasoning",
    cache_hints: "cache_control",
  }),
  deepseek: chat("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", {
    rejects: ["n"],
    max_tokens_field: "max_tokens",
    reasoning_control: "thinking",
    json_schema: false,
    completions_path: false,
  }),
  groq: chat("https://api.groq.com/openai/v1", "GROQ_API_KEY", {
    rejects: ["logprobs", "logit_bias", "name", "n", "prompt_cache_key"],
    max_tokens_field: "max_completion_tokens",
    reasoning_history: "reasoning",
    completions_path: false,
  }),
  mistral: chat("https://api.mistral.ai/v1", "MISTRAL_API_KEY", {
    accepts: ["random_seed"],
    rejects: ["seed", "user", "logprobs", "logit_bias", "name", "stream_options"],
    max_tokens_field: "max_tokens",
    tool_ids: "mistral",
    reasoning_history: "none",
    completions_path: "/fim/completions",
  }),
  xai: { protocol: "openai-responses", base_url: "https://api.x.ai/v1", api_key_env: "XAI_API_KEY" },
  together: chat("https://api.together.ai/v1", "TOGETHER_API_KEY", {
    logprobs_count: true,
    reasoning_control: "reasoning",
    accepts: [...SAMPLERS, "chat_template_kwargs"],
    max_tokens_field: "max_tokens",
    reasoning_history: "reasoning",
  }),
  cerebras: chat("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", {
    accepts: ["min_tokens"],
    max_tokens_field: "max_completion_tokens",
    reasoning_history: "reasoning",
  }),
  ollama: { protocol: "ollama", base_url: "http://127.0.0.1:11434" },
  // Older builds, and the Docker examples, listen on 8080.
  "llama-server": selfHosted(9931, [
    "top_k",
    "min_p",
    "repeat_penalty",
    "ignore_eos",
    "cache_prompt",
    "n_cache_reuse",
    "id_slot",
    "grammar",
  ]),
  vllm: selfHosted(8000, [...SAMPLERS, "min_tokens", "ignore_eos", "cache_salt"], {
    reasoning_history: "reasoning",
  }),
  sglang: selfHosted(30000, [...SAMPLERS, "min_tokens", "ignore_eos", "cache_salt"]),
  lmstudio: {
    protocol: "openai-chat",
    base_url: "http://127.0.0.1:1234/v1",
    quirks: { accepts: ["top_k", "repeat_penalty"], max_tokens_field: "max_tokens" },
  },
  dynamo: selfHosted(8000, [...SAMPLERS, "min_tokens", "ignore_eos", "cache_salt"], {
    rejects: ["prompt_cache_key"],
  }),
}
