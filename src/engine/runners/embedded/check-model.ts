import { GgmlType, getLlamaGpuTypes, type LlamaModel } from "node-llama-cpp"
import { messageOf } from "../../../../adapters/internal/errors.js"
import { Losses } from "../../../../adapters/internal/losses.js"
import { parseRequest } from "../../../../adapters/openai/chat/parse-request.js"
import type { Assessment, Hardware, LoadOptions, TemplateVerdict } from "../../process/protocol.js"
import { prompterFor } from "./chat-template.js"
import { isEncoder } from "./encoder.js"
import { BATCH_SIZE, KV_TYPES, startLlama } from "./load.js"
import { numberOf } from "./metadata.js"
import { likelyContext, loadVocabulary } from "./model-info.js"
import { Vocabulary } from "./vocabulary.js"

// What `init` and `doctor` want to know. None of it loads any weights.

export async function survey(): Promise<Hardware> {
  const llama = await startLlama(() => {})
  const drivers = (await getLlamaGpuTypes("supported")).filter((kind) => kind !== false)
  const hardware = { release: llama.llamaCppRelease.release, drivers }
  if (!llama.gpu) return hardware
  const { total, unifiedSize } = await llama.getVramState()
  const unified = llama.gpu === "metal"
  // Any other GPU that shares the main memory is an integrated one, and no place for a large model.
  const memory = unified ? total : total - unifiedSize
  return { ...hardware, gpu: { kind: llama.gpu, names: await llama.getGpuDeviceNames(), memory, unified } }
}

function tryTemplate(model: LlamaModel, { config }: LoadOptions): TemplateVerdict {
  if (isEncoder(model)) return { kind: "encoder" }
  const own = model.fileInfo.metadata.tokenizer.chat_template
  const prompter = prompterFor(model, new Vocabulary(model), config)
  try {
    prompter.prompt(parseRequest({ body: { messages: [{ role: "user", content: "Hi" }] } }), [], new Losses())
  } catch (error) {
    return { kind: "broken", reason: messageOf(error).replace(/^messages: /, "") }
  }
  return { kind: "usable", own: own !== undefined, toolFormat: prompter.traits.callFormat }
}

export async function assess(options: LoadOptions): Promise<Assessment> {
  const { bytes, config } = options
  const model = await loadVocabulary(options).catch(() => {
    throw new Error(
      `llama.cpp cannot read ${options.path}: it is damaged, or of an architecture that is too new`,
    )
  })
  const contextSize = likelyContext(model, options)
  const kvType = GgmlType[KV_TYPES[config.kv_type ?? "f16"]]
  // By arithmetic. The newer estimate builds a context, which takes real memory in proportion to its size.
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
    template: tryTemplate(model, options),
  }
}
