/** How providers say that a prompt is longer than the model's window. */
const WORDINGS = [
  /context_length_exceeded|exceed_context_size|too_many_prompt_tokens/i,
  // Anthropic, Ollama and Bedrock.
  /(prompt|input) (is )?too long/i,
  // OpenAI, DeepSeek, OpenRouter, Mistral, vLLM and xAI.
  /max(imum)? (context|prompt) length/i,
  // llama-server, OpenAI's Responses, and Anthropic for a prompt and its max_tokens together.
  /exceeds? (the )?(available )?context/i,
  // Gemini.
  /input token count.{0,30} exceeds/i,
  // SGLang and vLLM.
  /longer than the (model's context|maximum model) length/i,
  // LM Studio.
  /context length of only \d+|context size has been exceeded|greater than the context length/i,
  // Groq and Cerebras.
  /reduce the length of the (messages|prompt)/i,
  // Together and TGI.
  /`?inputs`? tokens \+ `?max_new_tokens`? must be <=/i,
]

/** Patterns that capture the window's size from an error message. */
const LIMIT = [
  /\d tokens > (\d+) maximum/,
  /context limit: \d+ \+ \d+ > (\d+)/,
  /(?:context|prompt) length (?:is|of)(?: only)? (\d+)/,
  /(\d+) maximum context length/,
  /(?:exceeds|is longer than) [^\d.]+\(?(\d+)/,
  /(?:limit is|must be <=) (\d+)/,
]

/** Patterns that capture the request's size in tokens. They skip a number that is only the limit on the answer. */
const PROMPT = [
  /(\d+) tokens > \d+ maximum/,
  /context limit: (\d+) \+/,
  /(?:requested|resulted in)(?: about| a total of)? (\d+) tokens/,
  /(?:contains|has|passed)(?: at least)? (\d+)(?: input)? tokens/,
  /\((?:length )?(\d+)(?: tokens)?\) (?:exceeds|is longer than)/,
  /(?:Current length is|Given:|keep the first) (\d+)/,
]

function firstNumber(patterns: readonly RegExp[], message: string): number {
  return Number(patterns.map((pattern) => pattern.exec(message)?.[1]).find(Boolean))
}

export function saysOverflow(text: string): boolean {
  return WORDINGS.some((wording) => wording.test(text))
}

/** The prompt's length and the window, if the first exceeds the second. Clients use them to decide how much to compact. */
export function overflowNumbers(message: string): { prompt: number; limit: number } | undefined {
  const plain = message.replace(/(?<=\d),(?=\d{3}\b)/g, "")
  const [prompt, limit] = [firstNumber(PROMPT, plain), firstNumber(LIMIT, plain)]
  const output = firstNumber(
    [/(\d+) (?:output tokens|`?max_new_tokens)/, /\+ (\d+) >/, /too large: (\d+)/],
    plain,
  )
  const total = prompt > limit ? prompt : prompt + (output || 0)
  return total >= limit ? { prompt: total, limit } : undefined
}
