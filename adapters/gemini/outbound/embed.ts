import type { Extra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { EmbeddingRequest } from "../../internal/request.js"
import { replay, spellingOf } from "../../internal/spelling.js"
import type { Embed } from "../../provider.js"
import { textInputs } from "../../transform/raw-prompt.js"
import { reportExtra } from "../../transform/report-extra.js"
import { asList, isObject, type JsonObject } from "../../util/json.js"
import { GEMINI, modelPath, resourceName } from "../protocol.js"
import type { EmbedRequest } from "../types.js"

/** A Gemini client's task type and title for each input. In one part of a split batch, they are found by the text. */
function optionsFor(
  inputs: EmbeddingRequest["inputs"],
  extra: Extra | undefined,
): (JsonObject | undefined)[] {
  const whole = spellingOf(GEMINI, extra, "content")
  const options = asList(whole?.fields.options).filter(isObject)
  if (replay(GEMINI, extra, "content", inputs)) return options
  const byText = new Map(asList(whole?.parsed).map((text, at) => [text, options[at]]))
  return inputs.map((text) => byText.get(text))
}

/** One request for each input. */
export function embedRequests(
  { inputs, dimensions, extra }: EmbeddingRequest,
  model: string,
  losses: Losses,
): EmbedRequest[] {
  reportExtra(extra, "", GEMINI, losses)
  const options = optionsFor(inputs, extra)
  return textInputs(inputs, "input").map(
    (text, at): EmbedRequest => ({
      ...options[at],
      model: resourceName(model),
      content: { parts: [{ text }] },
      outputDimensionality: dimensions,
    }),
  )
}

export const embed: Embed = (request, { model }, losses) => ({
  call: {
    path: modelPath(model, "batchEmbedContents"),
    body: { requests: embedRequests(request, model, losses) },
  },
  read: (body) => ({ vectors: (body.embeddings as { values: number[] }[]).map(({ values }) => values) }),
})
