import type { EmbedRequest } from "ollama"
import { withExtra } from "../../internal/extra.js"
import type { Embed } from "../../provider.js"
import { textInputs } from "../../transform/raw-prompt.js"
import { reportExtra } from "../../transform/report-extra.js"
import { OLLAMA } from "../protocol.js"

export const embed: Embed = ({ inputs, dimensions, truncate = false, extra }, { model }, losses) => {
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
