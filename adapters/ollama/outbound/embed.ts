import type { EmbedRequest } from "ollama"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { EmbeddingRequest } from "../../internal/request.js"
import type { EmbeddingResponse } from "../../internal/response.js"
import type { UnaryCall } from "../../provider.js"
import { textInputs } from "../../transform/raw-prompt.js"
import { reportExtra } from "../../transform/report-extra.js"
import type { Target } from "../../wire.js"
import { OLLAMA } from "../protocol.js"

export function embed(
  { inputs, dimensions, extra }: EmbeddingRequest,
  { model }: Target,
  losses: Losses,
): UnaryCall<EmbeddingResponse> {
  reportExtra(extra, "", OLLAMA, losses)
  return {
    call: {
      path: "/api/embed",
      body: {
        ...withExtra<EmbedRequest>(OLLAMA, { model, input: textInputs(inputs, "input"), dimensions }, extra),
      },
    },
    read: (body) => ({
      vectors: [...(body.embeddings as number[][])],
      inputTokens: body.prompt_eval_count as number | undefined,
    }),
  }
}
