import { COUNTED } from "../anthropic/index.js"
import { createEventReader } from "../anthropic/outbound/read-reply.js"
import { rules, writeRequest } from "../anthropic/outbound/write-request.js"
import { VENDOR } from "../anthropic/protocol.js"
import type { Codec, ResolvedTarget, UnaryCall } from "../provider.js"
import { withQuirks } from "../transform/quirks.js"
import { omit, pick } from "../util/json.js"
import type { WireCall } from "../wire.js"
import { bareId, modelPath } from "./paths.js"

const VERSION = { anthropic_version: "vertex-2023-10-16" }

export function isClaude(model: string): boolean {
  return bareId(model).startsWith("claude")
}

/** Claude's signatures are good at Anthropic, on Bedrock and on Vertex alike. */
const asAnthropic = (target: ResolvedTarget): ResolvedTarget => ({ ...target, issuer: VENDOR })

/** The Messages API, with the model in the path and the version in the body. */
export const claudeCodec: Codec = {
  rules: (target, request) =>
    withQuirks(rules(asAnthropic(target), request), { one_sampler: true, fetches_urls: false }),
  createEventReader: (reply, target) => createEventReader(reply, asAnthropic(target)),
  writeRequest(request, target, losses) {
    const { headers, body } = writeRequest(request, asAnthropic(target), losses)
    const method = request.delivery.stream ? "streamRawPredict" : "rawPredict"
    return {
      path: modelPath("anthropic", target.model, method),
      headers,
      body: { ...omit(body, ["model"]), ...VERSION },
    }
  },
}

export function countClaudeTokens({ headers, body }: WireCall, model: string): UnaryCall<number> {
  const counted = { ...pick(body, COUNTED), model: bareId(model), ...VERSION }
  return {
    call: { path: modelPath("anthropic", "count-tokens", "rawPredict"), headers, body: counted },
    read: (reply) => Number(reply.input_tokens),
  }
}
