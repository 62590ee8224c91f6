import { ANTHROPIC, VENDOR } from "../anthropic/protocol.js"
import { GeminiAdapter } from "../gemini/index.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import type { Codec, ResolvedTarget, UnaryCall } from "../provider.js"
import { fieldReferences, unresolvable } from "../transform/context/references.js"
import type { Quirks } from "../transform/quirks.js"
import { pick } from "../util/json.js"
import type { ToolHost } from "../vendor-tools/stand-ins.js"
import type { Target } from "../wire.js"
import { claudeCodec, countClaudeTokens } from "./claude.js"
import { batchLimits, embed } from "./embed.js"
import { geminiCodec } from "./gemini.js"
import { partnerCodec } from "./partners.js"
import { modelPath, parseModel } from "./paths.js"

function codecFor(name: string): Codec {
  const { publisher = "google", id } = parseModel(name)
  if (publisher === "anthropic") return claudeCodec
  // Google serves its open models, such as `gemma-4-26b-a4b-it-maas`, as it does other publishers'.
  return publisher === "google" && !id.endsWith("-maas") ? geminiCodec : partnerCodec
}

/** Vertex AI, as a provider. It serves Gemini's protocol, Anthropic's and Chat Completions, at paths of its own. */
export class VertexAdapter extends GeminiAdapter {
  override embed = embed
  protected override readonly codec = geminiCodec

  protected override otherCodec({ model }: ResolvedTarget): Codec {
    return codecFor(model)
  }

  protected override toolHost(target: Target): ToolHost {
    const codec = codecFor(target.model)
    return codec === claudeCodec ? { ...target, protocol: ANTHROPIC, issuer: VENDOR } : super.toolHost(target)
  }

  override quirksOf(model: string): Quirks {
    return batchLimits(parseModel(model))
  }

  override countsTokens(model: string): boolean {
    return codecFor(model) !== partnerCodec
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): UnaryCall<number> {
    const call = this.formatRequest(request, target, losses)
    const model = parseModel(target.model)
    if (model.publisher === "anthropic") return countClaudeTokens(call, model)
    // Vertex's route has no field for a cached content, and a count without it would be wrong.
    const [reference] = fieldReferences(request.extra)
    if (reference) throw unresolvable(reference)
    const body = pick(call.body, ["contents", "systemInstruction", "tools"])
    return {
      call: { path: modelPath(model, "countTokens"), body },
      read: (reply) => Number(reply.totalTokens),
    }
  }
}
