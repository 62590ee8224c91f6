import { embedRequests } from "../gemini/outbound/embed.js"
import type { EmbedRequest } from "../gemini/types.js"
import type { EmbeddingResponse } from "../internal/response.js"
import type { Embed, UnaryCall } from "../provider.js"
import type { Quirks } from "../transform/quirks.js"
import { modelPath, parseModel, type VertexModel } from "./paths.js"

interface Prediction {
  embeddings: { values: number[]; statistics?: { token_count?: number } }
}

interface EmbedContentReply {
  embedding: { values: number[] }
  usageMetadata?: { promptTokenCount?: number }
}

const takesOneText = ({ id }: VertexModel): boolean => /gemini|maas/.test(id)

/** The newer models have only `embedContent`, and the older ones only `predict`. */
const hasEmbedContent = (model: VertexModel): boolean =>
  takesOneText(model) && model.id !== "gemini-embedding-001"

export function batchLimits(model: VertexModel): Quirks {
  return takesOneText(model) ? { max_inputs: 1 } : { max_inputs: 250, max_batch_tokens: 20_000 }
}

function embedContent(model: VertexModel, request: EmbedRequest): UnaryCall<EmbeddingResponse> {
  const { content, taskType, title, outputDimensionality } = request
  const body = { content, embedContentConfig: { taskType, title, outputDimensionality } }
  return {
    call: { path: modelPath(model, "embedContent"), body },
    read(reply) {
      const { embedding, usageMetadata } = reply as unknown as EmbedContentReply
      return { vectors: [embedding.values], inputTokens: usageMetadata?.promptTokenCount }
    },
  }
}

function predict(model: VertexModel, requests: EmbedRequest[]): UnaryCall<EmbeddingResponse> {
  const instances = requests.map(({ content, taskType, title }) => ({
    content: content.parts?.[0]?.text,
    task_type: taskType,
    title,
  }))
  const parameters = { outputDimensionality: requests[0]?.outputDimensionality }
  return {
    call: { path: modelPath(model, "predict"), body: { instances, parameters } },
    read(body) {
      const all = (body.predictions as Prediction[]).map(({ embeddings }) => embeddings)
      return {
        vectors: all.map(({ values }) => values),
        inputTokens: all.reduce((sum, { statistics }) => sum + (statistics?.token_count ?? 0), 0),
      }
    },
  }
}

/** Vertex takes what Gemini's `batchEmbedContents` does, under other names. The texts must be within `batchLimits`. */
export const embed: Embed = (request, target, losses) => {
  const model = parseModel(target.model)
  const requests = embedRequests(request, target.model, losses)
  const [first] = requests
  return first && hasEmbedContent(model) ? embedContent(model, first) : predict(model, requests)
}
