import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { EmbeddingRequest } from "../../internal/request.js"
import type { EmbeddingResponse } from "../../internal/response.js"
import type { Exchange } from "../../provider.js"
import { textInputs } from "../../transform/raw-prompt.js"
import { reportExtra } from "../../transform/report-extra.js"
import type { Target } from "../../wire.js"
import { GEMINI, modelPath } from "../protocol.js"

export function embed(
  { inputs, dimensions, extra }: EmbeddingRequest,
  { model }: Target,
  losses: Losses,
): Exchange<EmbeddingResponse> {
  reportExtra(extra, "", GEMINI, losses)
  const { options } = withExtra(GEMINI, {}, extra)
  const requests = textInputs(inputs, "input").map((text, at) => ({
    ...(Array.isArray(options) ? options[at] : undefined),
    model: `models/${model.replace(/^models\//, "")}`,
    content: { parts: [{ text }] },
    outputDimensionality: dimensions,
  }))
  return {
    call: { path: modelPath(model, "batchEmbedContents"), body: { requests } },
    read: (body) => ({ vectors: (body.embeddings as { values: number[] }[]).map(({ values }) => values) }),
  }
}
