import { COUNTED } from "../anthropic/index.js"
import { createEventReader } from "../anthropic/outbound/read-reply.js"
import { rules, writeRequest } from "../anthropic/outbound/write-request.js"
import { VENDOR } from "../anthropic/protocol.js"
import type { Codec, ResolvedTarget, UnaryCall } from "../provider.js"
import { withQuirks } from "../transform/quirks.js"
import { omit, pick } from "../util/json.js"
import type { WireCall } from "../wire.js"
import { modelPath, parseModel, rawPredictPath, type VertexModel } from "./paths.js"

const VERSION = { anthropic_version: "vertex-2023-10-16" }

/** Claude's signatures are good at Anthropic, on Bedrock and on Vertex alike. */
const asAnthropic = (target: ResolvedTarget): ResolvedTarget => ({ ...target, issuer: VENDOR })

/** The Messages API, with the model in the path and the version in the body. */
export const claudeCodec: Codec = {
  rules: (target, request) =>
    withQuirks(rules(asAnthropic(target), request), { one_sampler: true, fetches_urls: false }),
  createEventReader: (reply, target) => createEventReader(reply, asAnthropic(target)),
  writeRequest(request, target, losses) {
    const { headers, body } = writeRequest(request, asAnthropic(target), losses)
    return {
      path: rawPredictPath(parseModel(target.model), request.delivery.stream),
      headers,
      body: { ...omit(body, ["model"]), ...VERSION },
    }
  },
}

export function countClaudeTokens({ headers, body }: WireCall, model: VertexModel): UnaryCall<number> {
  const counted = { ...pick(body, COUNTED), model: model.id, ...VERSION }
  return {
    call: { path: modelPath({ ...model, id: "count-tokens" }, "rawPredict"), headers, body: counted },
    read: (reply) => Number(reply.input_tokens),
  }
}
