import { extraFields } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { EmbeddingRequest } from "../../internal/request.js"
import type { EmbeddingResponse } from "../../internal/response.js"
import type { UnaryCall } from "../../provider.js"
import { textInputs } from "../../transform/raw-prompt.js"
import { reportExtra } from "../../transform/report-extra.js"
import { asList, isObject } from "../../util/json.js"
import type { Target } from "../../wire.js"
import { GEMINI, modelPath, resourceName } from "../protocol.js"
import type { EmbedRequest, EmbedRequestBody } from "../types.js"

export function embed(
  { inputs, dimensions, extra }: EmbeddingRequest,
  { model }: Target,
  losses: Losses,
): UnaryCall<EmbeddingResponse> {
  reportExtra(extra, "", GEMINI, losses)
  const { options } = extraFields(GEMINI, extra)
  const requests = textInputs(inputs, "input").map(
    (text, at): EmbedRequest => ({
      ...asList(options).filter(isObject)[at],
      model: resourceName(model),
      content: { parts: [{ text }] },
      outputDimensionality: dimensions,
    }),
  )
  return {
    call: { path: modelPath(model, "batchEmbedContents"), body: { requests } satisfies EmbedRequestBody },
    read: (body) => ({ vectors: (body.embeddings as { values: number[] }[]).map(({ values }) => values) }),
  }
}
