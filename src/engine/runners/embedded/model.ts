import type { LlamaModel } from "node-llama-cpp"
import { invalid } from "../../../../adapters/internal/errors.js"
import type { TextGenerator } from "../../generation/text-generator.js"
import type { LoadedModelInfo, LoadOptions } from "../../model.js"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import { createGenerator } from "./create-generator.js"
import { Encoder, isEncoder } from "./encoder.js"
import { gpuMemory, ignoreUnusedGpu } from "./gpu-memory.js"
import { describeDevice, loadModel, startLlama, threadCount } from "./load.js"
import { capabilitiesOf } from "./model-info.js"
import { EmbeddedVocabulary } from "./vocabulary.js"

/** llama.cpp has other kernels for a prompt's batch than for a single token. */
const WARM_UP_BATCHES = [64, 1]

/** One model, loaded in this process. */
export class EmbeddedModel {
  private constructor(
    private readonly model: LlamaModel,
    readonly vocabulary: Vocabulary,
    readonly encoder: Encoder,
    /** Absent for an embedding model or a reranker. */
    readonly generator: TextGenerator | undefined,
    private readonly threads: number,
  ) {}

  static async load(options: LoadOptions, warn: (message: string) => void): Promise<EmbeddedModel> {
    const llama = await startLlama(options)
    await ignoreUnusedGpu(llama)
    const threads = threadCount(llama, options.config)
    const model = await loadModel(llama, options)
    const vocabulary = new EmbeddedVocabulary(model)
    const generator = isEncoder(model)
      ? undefined
      : await createGenerator(model, vocabulary, options, threads, warn)
    const encoder = new Encoder(model, vocabulary, threads, options.config.context)
    return new EmbeddedModel(model, vocabulary, encoder, generator, threads)
  }

  /** Throws an error for the client if this model generates no text. */
  requireGenerator(): TextGenerator {
    if (this.generator) return this.generator
    throw invalid(
      "model",
      `is ${this.encoder.isReranker ? "a reranker" : "an embedding model"}, and writes no text`,
    )
  }

  /** Must come before any request. On Vulkan it also compiles the shaders that the first request would wait for. */
  async warmUp(): Promise<void> {
    const runner = this.generator?.model.runner
    if (!runner) return this.encoder.warmUp()
    for (const size of WARM_UP_BATCHES) {
      const tokens = Array<number>(Math.min(size, runner.contextSize)).fill(0)
      await runner.decode([{ sequenceId: 0, position: 0, tokens, logitsAt: [tokens.length - 1] }])
      runner.sequences[0]?.clear()
    }
  }

  async info(): Promise<LoadedModelInfo> {
    const { model, encoder } = this
    const { runner, prompter } = this.generator?.model ?? {}
    const { gpuVram, cpuRam } = await model.llama.getLlamaMemoryUsage()
    return {
      device: await describeDevice(model, this.threads),
      gpu: model.llama.gpu || undefined,
      architecture: model.architecture,
      contextSize: (runner ?? encoder).contextSize,
      sequences: runner?.sequences.length ?? 1,
      capabilities: capabilitiesOf(model, prompter?.thinking !== undefined),
      toolFormat: prompter && (prompter.traits.callFormat ?? "generic"),
      template: prompter?.source,
      ramBytes: cpuRam,
      vram: gpuVram > 0 ? { total: (await gpuMemory(model.llama)).total, used: gpuVram } : undefined,
    }
  }
}
