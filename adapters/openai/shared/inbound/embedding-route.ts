import * as z from "zod"
import { extraOf } from "../../../internal/extra.js"
import type { Route } from "../../../routes.js"
import { bytesToBase64 } from "../../../util/base64.js"
import { isObject, unlessBlank } from "../../../util/json.js"
import { check, integer, opt, textsOrTokens } from "../../../util/validate.js"
import { CHAT } from "../protocol.js"
import type { EmbedReplyBody, WireEmbedding } from "../types.js"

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
      openAiTokens: input.some(Array.isArray) || undefined,
      dimensions,
      extra: extraOf(CHAT, fields),
    }
  },
  reply({ vectors, inputTokens = 0 }, { model }, { body }): EmbedReplyBody {
    // Little-endian float32, which is what every platform that we run on keeps in a Float32Array.
    const packed = isObject(body) && body.encoding_format === "base64"
    const data = vectors.map(
      (vector, index): WireEmbedding => ({
        object: "embedding",
        index,
        embedding: packed ? bytesToBase64(new Uint8Array(Float32Array.from(vector).buffer)) : vector,
      }),
    )
    return { object: "list", data, model, usage: { prompt_tokens: inputTokens, total_tokens: inputTokens } }
  },
}
