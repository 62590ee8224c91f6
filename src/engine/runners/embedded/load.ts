import { availableParallelism } from "node:os"
import {
  getLlama,
  getLlamaGpuTypes,
  type Llama,
  type LlamaContext,
  LlamaLogLevel,
  type LlamaModel,
} from "node-llama-cpp"
import type { LocalModelConfig } from "../../../config/schema.js"
import { AGENT_CONTEXT } from "../../context-sizes.js"
import { availableMemory } from "../../memory.js"
import type { LoadOptions } from "../../model.js"
import { fromLlama, onErrorLogged } from "./failures.js"
import { type ContextShape, fitContext } from "./fit-context.js"
import { gpuMemory } from "./gpu-memory.js"

export const BATCH_SIZE = 512
export const KV_TYPES = { f16: "F16", q8_0: "Q8_0", q4_0: "Q4_0" } as const
/** The share of free main memory that contexts may take. The machine has other work too. */
const RAM_SHARE = 0.5
/** A model of up to this share of free main memory is read into memory, and not mapped. */
const UNMAPPED_SHARE = 0.25

let startedAhead: Promise<Llama | undefined> | undefined

/** Starts the library before a model is known. With a GPU it does not, since that would take video memory. */
export async function startLlamaAhead(): Promise<void> {
  startedAhead = getLlamaGpuTypes("supported").then((kinds) =>
    kinds.some(Boolean) ? undefined : openLlama(),
  )
  await startedAhead
}

export async function startLlama(options?: LoadOptions): Promise<Llama> {
  const ready = await startedAhead
  return ready && !options?.config.gpu ? ready : openLlama(options)
}

function openLlama(options?: LoadOptions): Promise<Llama> {
  return fromLlama(
    getLlama({
      // CUDA, Metal or Vulkan, whichever has a binary that works here. Never a build from source at start-up.
      gpu: options?.config.gpu ?? { type: "auto", exclude: options?.failedGpus },
      build: "never",
      maxThreads: 0,
      progressLogs: false,
      logLevel: LlamaLogLevel.error,
      logger: (_, message) => onErrorLogged(message.trim()),
    }),
  )
}

/** Physical cores, but no more than this process may use: llama.cpp's threads spin while they wait for each other. */
export function threadCount(llama: Llama, config: LocalModelConfig): number {
  return config.threads ?? Math.max(1, Math.min(llama.cpuMathCores, availableParallelism()))
}

export async function describeDevice(model: LlamaModel, threads: number): Promise<string> {
  const { llama, gpuLayers, fileInsights } = model
  if (!llama.gpu || gpuLayers === 0) return `CPU, ${threads} thread${threads > 1 ? "s" : ""}`
  const names = (await llama.getGpuDeviceNames()).join(", ")
  return `${names} (${llama.gpu}), ${Math.min(gpuLayers, fileInsights.totalLayers)} of ${fileInsights.totalLayers} layers`
}

export function loadModel(
  llama: Llama,
  { path: modelPath, bytes, config }: LoadOptions,
): Promise<LlamaModel> {
  const kvType = KV_TYPES[config.kv_type ?? "f16"]
  return fromLlama(
    llama.loadModel({
      modelPath,
      // A mapped file gets no huge pages, so on Linux a model that fits with ease is read in instead.
      useMmap:
        llama.gpu || process.platform !== "linux" || bytes > availableMemory() * UNMAPPED_SHARE
          ? "auto"
          : false,
      // Layers get the video memory first. They leave room for the configured context, or else for a small one.
      gpuLayers:
        config.gpu_layers ?? (config.context ? { fitContext: { contextSize: config.context } } : "auto"),
      experimentalDefaultContextKvCacheKeyType: kvType,
      experimentalDefaultContextKvCacheValueType: kvType,
    }),
  )
}

/** Creates a context of the size and sequence count that fit the free memory. */
export async function createContext(
  model: LlamaModel,
  config: LocalModelConfig,
  threads: number,
  rememberedSequences: number | undefined,
): Promise<LlamaContext> {
  const vram = await gpuMemory(model.llama)
  const ram = availableMemory() * RAM_SHARE
  async function fits(shape: ContextShape): Promise<boolean> {
    const { cpuRam, gpuVram } = await fromLlama(
      model.fileInsights.estimateContextResourceRequirementsV2({
        ...shape,
        modelGpuLayers: model.gpuLayers,
        batchSize: BATCH_SIZE,
        flashAttention: model.defaultContextFlashAttention,
        kvCacheKeyType: model.defaultContextKvCacheKeyType,
        kvCacheValueType: model.defaultContextKvCacheValueType,
      }),
    )
    const unified = vram.shared ? gpuVram : 0
    return cpuRam + unified <= ram && (gpuVram === 0 || gpuVram <= vram.free - model.llama.vramPaddingSize)
  }
  const limits = {
    trainedContext: model.trainContextSize || AGENT_CONTEXT,
    contextSize: config.context,
    sequences: config.parallel,
  }
  const shape = await fitContext({ ...limits, rememberedSequences }, fits)
  return fromLlama(
    model.createContext({ ...shape, batchSize: BATCH_SIZE, threads, failedCreationRemedy: false }),
  )
}
