import type { LlamaModel } from "node-llama-cpp"
import { invalid, messageOf, ProxyError } from "../../../../adapters/internal/errors.js"
import { Generator } from "../../generation/text-generator.js"
import type { LoadOptions, ModelFacts } from "../../process/protocol.js"
import { Encoder, isEncoder } from "./encoder.js"
import { describeDevice, loadModel, startLlama, threadCount } from "./load.js"
import { capabilitiesOf } from "./model-info.js"
import { Vocabulary } from "./vocabulary.js"

/** One loaded model. */
export class Engine {
  private constructor(
    private readonly model: LlamaModel,
    readonly vocabulary: Vocabulary,
    readonly encoder: Encoder,
    readonly generator: Generator | undefined,
    private readonly threads: number,
  ) {}

  static async load(options: LoadOptions, warn: (message: string) => void): Promise<Engine> {
    // llama.cpp gives its reason in its log, and its caller only learns that it failed.
    const logged: string[] = []
    try {
      const llama = await startLlama((line) => logged.length < 3 && logged.push(line))
      const threads = threadCount(llama, options.config)
      const model = await loadModel(llama, options)
      const vocabulary = new Vocabulary(model)
      const generator = isEncoder(model)
        ? undefined
        : await Generator.create(model, vocabulary, options, threads, warn)
      return new Engine(
        model,
        vocabulary,
        new Encoder(model, vocabulary, threads, options.config.context),
        generator,
        threads,
      )
    } catch (error) {
      const reason = [messageOf(error), logged[0]].filter(Boolean).join(": ")
      const short =
        /InsufficientMemory|too large for the available|not enough|failed to allocate|out of memory/i
      throw new ProxyError("internal", reason, {
        code: short.test(`${error?.constructor.name} ${reason}`) ? "out_of_memory" : undefined,
      })
    }
  }

  /** The generator, for a request that needs one. */
  get writer(): Generator {
    if (this.generator) return this.generator
    throw invalid(
      "model",
      `is ${this.encoder.ranks ? "a reranker" : "an embedding model"}, and writes no text`,
    )
  }

  async facts(): Promise<ModelFacts> {
    const { model, generator, encoder } = this
    const { gpuVram, cpuRam } = await model.llama.getLlamaMemoryUsage()
    return {
      device: await describeDevice(model, this.threads),
      architecture: model.architecture,
      contextSize: (generator ?? encoder).contextSize,
      sequences: generator?.sequences ?? 1,
      capabilities: capabilitiesOf(model, generator?.prompter.thinking !== undefined),
      toolFormat: generator && (generator.prompter.traits.callFormat ?? "generic"),
      template: generator?.template,
      ramBytes: cpuRam,
      vram: gpuVram > 0 ? { total: (await model.llama.getVramState()).total, used: gpuVram } : undefined,
    }
  }
}
