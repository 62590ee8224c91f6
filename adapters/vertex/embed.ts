import type { EmbedContentConfig } from "@google/genai"
import { embed as embedWithGemini } from "../gemini/outbound/embed.js"
import type { EmbedRequest } from "../gemini/types.js"
import type { Losses } from "../internal/losses.js"
import type { EmbeddingRequest } from "../internal/request.js"
import type { EmbeddingResponse } from "../internal/response.js"
import type { UnaryCall } from "../provider.js"
import type { Target } from "../wire.js"
import { modelPath } from "./paths.js"

interface Prediction {
  embeddings: { values: number[]; statistics?: { token_count?: number } }
}

/** Vertex takes what Gemini's `batchEmbedContents` does, under other names. */
export function embed(
  request: EmbeddingRequest,
  target: Target,
  losses: Losses,
): UnaryCall<EmbeddingResponse> {
  const { requests } = embedWithGemini(request, target, losses).call.body as {
    requests: (EmbedRequest & EmbedContentConfig)[]
  }
  const instances = requests.map(({ content, taskType, title }) => ({
    content: content.parts?.[0]?.text,
    task_type: taskType,
    title,
  }))
  const parameters = { outputDimensionality: request.dimensions }
  return {
    call: { path: modelPath("google", target.model, "predict"), body: { instances, parameters } },
    read(body) {
      const all = (body.predictions as Prediction[]).map(({ embeddings }) => embeddings)
      return {
        vectors: all.map(({ values }) => values),
        inputTokens: all.reduce((sum, { statistics }) => sum + (statistics?.token_count ?? 0), 0),
      }
    },
  }
}
