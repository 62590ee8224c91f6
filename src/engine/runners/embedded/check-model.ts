import { GgmlType, type LlamaModel } from "node-llama-cpp"
import { messageOf } from "../../../../adapters/internal/errors.js"
import { Losses } from "../../../../adapters/internal/losses.js"
import { parseRequest } from "../../../../adapters/openai/chat/inbound/parse-request.js"
import type { ModelCheck, TemplateCheck } from "../../diagnostics.js"
import type { LoadOptions } from "../../model.js"
import { createPrompter } from "./chat-template.js"
import { isEncoder } from "./encoder.js"
import { BATCH_SIZE, KV_TYPES } from "./load.js"
import { numberOf } from "./metadata.js"
import { likelyContextSize, loadWithoutWeights } from "./model-info.js"
import { EmbeddedVocabulary } from "./vocabulary.js"

function checkTemplate(model: LlamaModel, { config }: LoadOptions): TemplateCheck {
  if (isEncoder(model)) return { kind: "encoder" }
  const own = config.chat_template ?? model.fileInfo.metadata.tokenizer.chat_template
  const prompter = createPrompter(model, new EmbeddedVocabulary(model), config)
  try {
    prompter.prompt(parseRequest({ body: { messages: [{ role: "user", content: "Hi" }] } }), [], new Losses())
  } catch (error) {
    return { kind: "broken", reason: messageOf(error).replace(/^messages: /, "") }
  }
  return { kind: "usable", own: own !== undefined, toolFormat: prompter.traits.callFormat }
}

/** For `doctor`: estimates a model's memory and tries its template, without loading its weights. */
export async function checkModel(options: LoadOptions): Promise<ModelCheck> {
  const { bytes, config } = options
  const model = await loadWithoutWeights(options).catch(() => {
    throw new Error(
      `llama.cpp cannot read ${options.path}: it is damaged, or of an architecture that is too new`,
    )
  })
  const contextSize = likelyContextSize(model, options)
  const kvType = GgmlType[KV_TYPES[config.kv_type ?? "f16"]]
  // This estimate is arithmetic. The library's newer one builds a context, and takes real memory to do so.
  const { cpuRam, gpuVram } = model.fileInsights.estimateContextResourceRequirements({
    contextSize,
    sequences: config.parallel ?? 1,
    modelGpuLayers: 0,
    batchSize: BATCH_SIZE,
    flashAttention: model.defaultContextFlashAttention !== false,
    kvCacheKeyType: kvType,
    kvCacheValueType: kvType,
  })
  return {
    bytes: bytes + cpuRam + gpuVram,
    contextSize,
    trainedContext: numberOf(model, "ARCH.context_length"),
    template: checkTemplate(model, options),
  }
}
