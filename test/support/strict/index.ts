import { anthropicRefusals } from "./anthropic.js"
import { geminiRefusals } from "./gemini.js"
import { modelNamed } from "./models.js"
import { openaiRefusals } from "./openai.js"

function* ollamaRefusals({ model: name, think, messages = [] }, model) {
  const images = messages.flatMap((message) => message.images ?? [])
  if (images.some((image) => image.startsWith("R0lGOD")))
    yield {
      status: 500,
      body: { error: "Failed to create new sequence: failed to process inputs: image: unknown format" },
    }
  if (model && think) yield `"${name}" does not support thinking`
  if (model?.blind && images.length > 0)
    yield { status: 500, body: { error: "this model is missing data required for image input" } }
}

const openaiError = (message) => ({ error: { message, type: "invalid_request_error" } })

/** Each route that takes a conversation: its protocol, what it refuses, and how it words an error. */
const ROUTES = [
  [/\/chat\/completions/, "openai-chat", openaiRefusals, openaiError],
  [/\/responses(\/input_tokens)?(\?|$)/, "openai-responses", openaiRefusals, openaiError],
  [
    /\/v1\/messages/,
    "anthropic",
    anthropicRefusals,
    (message) => ({ type: "error", ...openaiError(message) }),
  ],
  [
    /:(streamG|g)enerateContent/,
    "gemini",
    geminiRefusals,
    (message) => ({ error: { code: 400, message, status: "INVALID_ARGUMENT" } }),
  ],
  [/\/api\/chat/, "ollama", ollamaRefusals, (error) => ({ error })],
]

export const protocolAt = (path) => ROUTES.find(([route]) => route.test(path))?.[1]

/** What the real provider would answer to this request, if it would refuse it. Like them, it names one fault at a time. */
export function refusalOf({ path, body }) {
  const [, , refusals, errorBody] = ROUTES.find(([route]) => route.test(path)) ?? []
  const model = modelNamed(body.model ?? /models\/(.+):/.exec(path)?.[1])
  const refusal = refusals?.(body, model, path).next().value
  return typeof refusal === "string" ? { status: 400, body: errorBody(refusal) } : refusal
}
