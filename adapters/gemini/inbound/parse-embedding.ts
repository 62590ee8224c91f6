import * as z from "zod"
import { invalid } from "../../internal/errors.js"
import { extraOf } from "../../internal/extra.js"
import type { EmbeddingRequest } from "../../internal/request.js"
import { spelling } from "../../internal/spelling.js"
import { omit } from "../../util/json.js"
import { check, integer, opt } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"
import { GEMINI } from "../protocol.js"
import { parsePath } from "./parse-request.js"
import { list, object } from "./schema.js"

const itemSchema = object({
  content: object({ parts: list(object({ text: z.string("only text can be embedded") })) }),
  outputDimensionality: opt(integer.min(1)),
})

const batchSchema = object({
  requests: list(itemSchema).refine((items) => items.length > 0, "must hold at least one request"),
})

export function parseEmbedding(wire: WireRequest): EmbeddingRequest {
  const { model, method } = parsePath(wire)
  const items =
    method === "embedContent" ? [check(itemSchema, wire.body)] : check(batchSchema, wire.body).requests
  const dimensions = items[0]?.outputDimensionality
  if (items.some((item) => item.outputDimensionality !== dimensions))
    throw invalid("requests", "must agree on outputDimensionality")
  const options = items.map((item) => omit(item, ["model", "content", "outputDimensionality"]))
  const inputs = items.map(({ content }) => content.parts.map(({ text }) => text).join("\n"))
  return {
    protocol: GEMINI,
    model,
    inputs,
    dimensions,
    // Each request of a batch has its own task type and title.
    extra: extraOf(GEMINI, Object.assign({}, ...options), {
      spellings: { content: spelling({ options }, inputs) },
    }),
  }
}
