import type { EmbeddingsResponse, EmbedResponse } from "ollama"
import * as z from "zod"
import { extraOf } from "../../internal/extra.js"
import type { Route } from "../../routes.js"
import { check, integer, opt, textsOrTokens } from "../../util/validate.js"
import { OLLAMA } from "../protocol.js"

const embedSchema = z.looseObject({
  input: textsOrTokens,
  model: opt(z.string()),
  dimensions: opt(integer.min(1)),
  truncate: opt(z.boolean()),
})
const legacySchema = z.looseObject({ prompt: z.string(), model: opt(z.string()) })

export const embeddingRoutes: Route[] = [
  {
    method: "POST",
    path: "/api/embed",
    action: "embed",
    parse({ body }) {
      const { input, model, dimensions, truncate, ...fields } = check(embedSchema, body)
      const extra = extraOf(OLLAMA, fields)
      // On this route, `truncate` is true by default.
      return { protocol: OLLAMA, model, inputs: input, dimensions, truncate: truncate ?? true, extra }
    },
    reply: ({ vectors, inputTokens }, { model }): Partial<EmbedResponse> => ({
      model,
      embeddings: vectors,
      prompt_eval_count: inputTokens,
    }),
  },
  {
    method: "POST",
    path: "/api/embeddings",
    action: "embed",
    parse({ body }) {
      const { prompt, model, ...fields } = check(legacySchema, body)
      return { protocol: OLLAMA, model, inputs: [prompt], extra: extraOf(OLLAMA, fields) }
    },
    reply: ({ vectors }): Partial<EmbeddingsResponse> => ({ embedding: vectors[0] }),
  },
]
