import { AGENT_CONTEXT } from "../../models/context-sizes.js"
import { THINKING_FORMATS } from "../../output/thinking-formats.js"
import type { LoadOptions, ModelInfo } from "../model.js"
import { templateOf } from "./chat-template.js"
import { type LoadedModel, loadWithoutWeights } from "./load.js"
import type { ModelFile } from "./model-file.js"

export function capabilitiesOf(
  { file, native }: LoadedModel,
  { thinks, sees }: { thinks: boolean; sees: boolean },
): ModelInfo["capabilities"] {
  if (file.isEncoder) return ["embedding"]
  const hasInfill = native.tokenizer.special.middle !== undefined
  return [
    "completion",
    "tools",
    ...(thinks ? (["thinking"] as const) : []),
    ...(sees ? (["vision"] as const) : []),
    ...(hasInfill ? (["insert"] as const) : []),
  ]
}

/** The smallest context that a model is likely to get. */
function likelyContextSize(file: ModelFile, { config }: LoadOptions): number {
  return config.context ?? Math.min(file.trainedContext ?? AGENT_CONTEXT, AGENT_CONTEXT)
}

export async function readModelInfo(options: LoadOptions): Promise<ModelInfo> {
  const model = await loadWithoutWeights(options)
  const template = templateOf(model.file, options.config)
  return {
    architecture: model.file.architecture,
    contextSize: likelyContextSize(model.file, options),
    capabilities: capabilitiesOf(model, {
      thinks: Object.values(THINKING_FORMATS).some(({ open }) => template.includes(open)),
      sees: Boolean(options.projector && model.file.runtime.mtmdFolder),
    }),
  }
}
