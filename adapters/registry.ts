import { AnthropicAdapter } from "./anthropic/index.js"
import type { BaseAdapter } from "./base.js"
import { BedrockAdapter } from "./bedrock/index.js"
import { GeminiAdapter } from "./gemini/index.js"
import { InteractionsAdapter } from "./gemini/interactions/index.js"
import { LlamaCppAdapter } from "./llamacpp/index.js"
import { OllamaAdapter } from "./ollama/index.js"
import { OpenAIChatAdapter } from "./openai/chat/index.js"
import { OpenAICompletionsAdapter } from "./openai/completions/index.js"
import { OpenAIResponsesAdapter } from "./openai/responses/index.js"
import type { ProviderAdapter } from "./provider.js"

/** The protocols that we speak to providers as well as to clients. */
export const providerAdapters = {
  "openai-chat": new OpenAIChatAdapter(),
  "openai-responses": new OpenAIResponsesAdapter(),
  anthropic: new AnthropicAdapter(),
  gemini: new GeminiAdapter(),
  ollama: new OllamaAdapter(),
  bedrock: new BedrockAdapter(),
} satisfies Record<string, ProviderAdapter>

export type ProviderProtocol = keyof typeof providerAdapters

export const PROVIDER_PROTOCOLS = Object.keys(providerAdapters) as ProviderProtocol[]

/** Every protocol that is served. */
export const adapters: readonly BaseAdapter[] = [
  ...Object.values(providerAdapters),
  new OpenAICompletionsAdapter(),
  new InteractionsAdapter(),
  new LlamaCppAdapter(),
]
