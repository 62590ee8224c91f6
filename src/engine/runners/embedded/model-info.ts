import type { LlamaModel } from "node-llama-cpp"
import { THINKING_FORMATS } from "../../../output/thinking-formats.js"
import { AGENT_CONTEXT } from "../../context-sizes.js"
import type { LoadOptions, ModelInfo } from "../../model.js"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import { templateOf } from "./chat-template.js"
import { isEncoder } from "./encoder.js"
import { fromLlama } from "./failures.js"
import { startLlama } from "./load.js"
import { numberOf } from "./metadata.js"
import { EmbeddedVocabulary } from "./vocabulary.js"

export function capabilitiesOf(model: LlamaModel, canThink: boolean): ModelInfo["capabilities"] {
  if (isEncoder(model)) return ["embedding"]
  const hasInfill = model.tokens.infill.middle !== null
  return [
    "completion",
    "tools",
    ...(canThink ? (["thinking"] as const) : []),
    ...(hasInfill ? (["insert"] as const) : []),
  ]
}

export async function loadWithoutWeights({ path }: LoadOptions): Promise<LlamaModel> {
  return fromLlama((await startLlama()).loadModel({ modelPath: path, vocabOnly: true, gpuLayers: 0 }))
}

export async function loadVocabulary(options: LoadOptions): Promise<Vocabulary> {
  return new EmbeddedVocabulary(await loadWithoutWeights(options))
}

/** The smallest context that a model is likely to get. */
export function likelyContextSize(model: LlamaModel, { config }: LoadOptions): number {
  return config.context ?? Math.min(numberOf(model, "ARCH.context_length") ?? AGENT_CONTEXT, AGENT_CONTEXT)
}

export async function readModelInfo(options: LoadOptions): Promise<ModelInfo> {
  const model = await loadWithoutWeights(options)
  const template = templateOf(model, options.config)
  return {
    architecture: model.architecture,
    contextSize: likelyContextSize(model, options),
    capabilities: capabilitiesOf(
      model,
      Object.values(THINKING_FORMATS).some(({ open }) => template.includes(open)),
    ),
  }
}
