import type { LlamaModel } from "node-llama-cpp"
import { THINKING_FORMATS } from "../../../output/thinking-formats.js"
import type { LoadOptions, Outline } from "../../process/protocol.js"
import { isEncoder } from "./encoder.js"
import { AGENT_CONTEXT } from "./fit-context.js"
import { startLlama } from "./load.js"
import { numberOf } from "./metadata.js"

export function capabilitiesOf(model: LlamaModel, thinks: boolean): Outline["capabilities"] {
  if (isEncoder(model)) return ["embedding"]
  const fills = model.tokens.infill.middle !== null
  return [
    "completion",
    "tools",
    ...(thinks ? (["thinking"] as const) : []),
    ...(fills ? (["insert"] as const) : []),
  ]
}

/** Opens a model without its weights. */
export async function loadVocabulary({ path }: LoadOptions): Promise<LlamaModel> {
  return (await startLlama(() => {})).loadModel({ modelPath: path, vocabOnly: true, gpuLayers: 0 })
}

/** The least window that a model is likely to get. */
export function likelyContext(model: LlamaModel, { config }: LoadOptions): number {
  return config.context ?? Math.min(numberOf(model, "ARCH.context_length") ?? AGENT_CONTEXT, AGENT_CONTEXT)
}

export async function inspect(options: LoadOptions): Promise<Outline> {
  const model = await loadVocabulary(options)
  const template = model.fileInfo.metadata.tokenizer.chat_template ?? ""
  return {
    architecture: model.architecture,
    contextSize: likelyContext(model, options),
    capabilities: capabilitiesOf(
      model,
      Object.values(THINKING_FORMATS).some(({ open }) => template.includes(open)),
    ),
  }
}
