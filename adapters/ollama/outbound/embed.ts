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
  { inputs, dimensions, truncate = false, extra }: EmbeddingRequest,
  { model }: Target,
  losses: Losses,
): UnaryCall<EmbeddingResponse> {
  reportExtra(extra, "", OLLAMA, losses)
  // Ollama's default is to embed only the start of a long text.
  const body: EmbedRequest = { model, input: textInputs(inputs, "input"), dimensions, truncate }
  return {
    call: { path: "/api/embed", body: { ...withExtra<EmbedRequest>(OLLAMA, body, extra) } },
    read: (reply) => ({
      vectors: [...(reply.embeddings as number[][])],
      inputTokens: reply.prompt_eval_count as number | undefined,
    }),
  }
}
