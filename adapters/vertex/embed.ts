import { embedRequests } from "../gemini/outbound/embed.js"
import type { Embed } from "../provider.js"
import { modelPath } from "./paths.js"

interface Prediction {
  embeddings: { values: number[]; statistics?: { token_count?: number } }
}

/** Vertex takes what Gemini's `batchEmbedContents` does, under other names. */
export const embed: Embed = (request, target, losses) => {
  const requests = embedRequests(request, target.model, losses)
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
