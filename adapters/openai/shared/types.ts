import type {
  ChatCompletion,
  ChatCompletionCreateParams,
  ChatCompletionTool,
} from "openai/resources/chat/completions"
import type { Completion, CompletionUsage } from "openai/resources/completions"
import type { CreateEmbeddingResponse, Embedding, EmbeddingCreateParams } from "openai/resources/embeddings"
import type { Model } from "openai/resources/models"
import type { ErrorObject } from "openai/resources/shared"
import type { PromptProgress } from "../../internal/response.js"
import type { CacheMark } from "../../shared/cache-hint.js"
import type { JsonObject } from "../../util/json.js"
import type { Extend, Optional } from "../../util/vendor-types.js"

// What we write in more than one OpenAI protocol: the SDK's types, and each way in which we depart from them.

export type StreamFields = Pick<ChatCompletionCreateParams, "stream_options"> & { stream: true }

export type WireTool = ChatCompletionTool & CacheMark

/** MLC-LLM's clients read these speeds from `usage.extra`. */
export type Speeds = Record<"prefill_tokens_per_s" | "decode_tokens_per_s" | "num_prefill_tokens", number>

export type ReplyUsage = Extend<CompletionUsage, { extra?: Speeds }>

/** llama-server's measurements, beside the usage. */
export type ReplyTimings = Record<
  "cache_n" | `${"prompt" | "predicted"}_${"n" | "ms" | "per_token_ms" | "per_second"}`,
  number
>

export type ReplyKind = (ChatCompletion | Completion)["object"] | "chat.completion.chunk"

export type ReplyHead = Extend<
  Pick<Optional<ChatCompletion, "model">, "id" | "created" | "model" | "system_fingerprint">,
  { object: ReplyKind }
>

/** A chat or completions reply, or one event of a streamed one. `nvext` holds NVIDIA Dynamo's annotations. */
export type ReplyBody<Choice> = ReplyHead & {
  choices: Choice[]
  usage?: ReplyUsage
  timings?: ReplyTimings
  prompt_progress?: PromptProgress
  nvext?: JsonObject
}

export type ErrorBody = { error: ErrorObject }

/** Editors read the context window from `meta`, where llama-server puts it. */
export type ListedModel = Extend<Model, { meta?: { n_ctx: number } }>

/** A request may mix texts and lists of token ids. */
export type EmbedRequestBody = Extend<EmbeddingCreateParams, { input: (string | number[])[] }>

/** The vector is a string when the client asked for base64. */
export type WireEmbedding = Extend<Embedding, { embedding: number[] | string }>

export type EmbedReplyBody = Extend<Optional<CreateEmbeddingResponse, "model">, { data: WireEmbedding[] }>
