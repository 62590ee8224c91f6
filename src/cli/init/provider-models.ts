/**
 * The models that `init` lists for each preset, so that clients' pickers offer them. A provider's own list would
 * need the network, and can have hundreds of rows. Each id must be in the catalogue, which has its window and price.
 */
export const PROVIDER_MODELS: Record<string, string[]> = {
  openai: ["gpt-6-sol", "gpt-6-astra", "gpt-6-luna"],
  anthropic: ["claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"],
  google: ["gemini-flash-latest", "gemini-pro-latest"],
  openrouter: ["anthropic/claude-sonnet-5.5", "deepseek/deepseek-v4-pro"],
  deepseek: ["deepseek-flash", "deepseek-v4-pro"],
  groq: ["qwen/qwen3.8-27b", "openai/gpt-oss-120b"],
  mistral: ["mistral-medium-latest", "mistral-small-latest"],
  xai: ["grok-4.7", "grok-4.3"],
  together: ["zai-org/GLM-5.3", "deepseek-ai/DeepSeek-V4.1-Flash"],
  cerebras: ["qwen-3.8-27b", "gpt-oss-120b"],
}
