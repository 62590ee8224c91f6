import { GeminiAdapter } from "../gemini/index.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import type { Codec, ResolvedTarget, UnaryCall } from "../provider.js"
import { pick } from "../util/json.js"
import type { Target } from "../wire.js"
import { claudeCodec, countClaudeTokens, isClaude } from "./claude.js"
import { embed } from "./embed.js"
import { geminiCodec } from "./gemini.js"
import { modelPath } from "./paths.js"

/** Vertex AI, as a provider. It serves Gemini's protocol and Anthropic's, at paths of its own. */
export class VertexAdapter extends GeminiAdapter {
  override embed = embed
  protected override readonly codec = geminiCodec

  protected override otherCodec({ model }: ResolvedTarget): Codec | undefined {
    return isClaude(model) ? claudeCodec : undefined
  }

  override countTokens(request: InternalRequest, target: Target, losses: Losses): UnaryCall<number> {
    const call = this.formatRequest(request, target, losses)
    if (isClaude(target.model)) return countClaudeTokens(call, target.model)
    const body = pick(call.body, ["contents", "systemInstruction", "tools"])
    return {
      call: { path: modelPath("google", target.model, "countTokens"), body },
      read: (reply) => Number(reply.totalTokens),
    }
  }
}
