import type { CreateEmbeddingResponse } from "openai/resources/embeddings"
import * as z from "zod"
import { extraOf, withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { EmbeddingRequest } from "../../internal/request.js"
import type { EmbeddingResponse } from "../../internal/response.js"
import type { Exchange } from "../../provider.js"
import type { Route } from "../../routes.js"
import { reportExtra } from "../../transform/report-extra.js"
import { base64ToBytes, bytesToBase64 } from "../../util/base64.js"
import { isObject, unlessBlank } from "../../util/json.js"
import { check, integer, opt, textsOrTokens } from "../../util/validate.js"
import type { Target } from "../../wire.js"
import { CHAT } from "./protocol.js"

const schema = z.looseObject({
  input: textsOrTokens,
  model: opt(z.string()),
  dimensions: opt(integer.min(1)),
  encoding_format: opt(z.enum(["float", "base64"])),
})

export const embeddingRoute: Route = {
  method: "POST",
  path: "/v1/embeddings",
  action: "embed",
  parse({ body }) {
    const { input, model, dimensions, encoding_format: _, ...fields } = check(schema, body)
    return {
      protocol: CHAT,
      model: unlessBlank(model),
      inputs: input,
      dimensions,
      extra: extraOf(CHAT, fields),
    }
  },
  reply({ vectors, inputTokens = 0 }, { model }, { body }) {
    // Little-endian float32, which is what every platform that we run on keeps in a Float32Array.
    const packed = isObject(body) && body.encoding_format === "base64"
    const data = vectors.map((vector, index) => ({
      object: "embedding",
      index,
      embedding: packed ? bytesToBase64(new Uint8Array(Float32Array.from(vector).buffer)) : vector,
    }))
    return { object: "list", data, model, usage: { prompt_tokens: inputTokens, total_tokens: inputTokens } }
  },
}

export function embed(
  { inputs, dimensions, extra }: EmbeddingRequest,
  { model }: Target,
  losses: Losses,
): Exchange<EmbeddingResponse> {
  reportExtra(extra, "", CHAT, losses)
  return {
    call: { path: "/embeddings", body: withExtra(CHAT, { model, input: inputs, dimensions }, extra) },
    read(body) {
      const { data, usage } = body as unknown as CreateEmbeddingResponse
      const vectors = data
        .toSorted((a, b) => a.index - b.index)
        .map(({ embedding }) =>
          typeof embedding === "string" ? [...new Float32Array(base64ToBytes(embedding).buffer)] : embedding,
        )
      return { vectors, inputTokens: usage?.prompt_tokens }
    },
  }
}
