import { basename } from "node:path"
import { invalid, ProxyError } from "../../../adapters/internal/errors.js"
import type { TextGenerator } from "../generation/text-generator.js"
import { startRuntime } from "../llama/runtime.js"
import { HOW_TO_SHRINK } from "../memory.js"
import { loadDraftModel } from "../model/draft-model.js"
import { type LoadedModel, loadWeights } from "../model/load.js"
import { ModelFile } from "../model/model-file.js"
import { capabilitiesOf } from "../model/model-info.js"
import { planMemory } from "../model/plan-memory.js"
import type { LoadedModelInfo, LoadOptions } from "../model.js"
import type { Vocabulary } from "../prompt/vocabulary.js"
import type { Runner } from "../runner.js"
import { createGenerator } from "./create-generator.js"
import { createRunner } from "./create-runner.js"
import { Encoder } from "./encoder.js"
import { startThreads } from "./start-threads.js"

/** A GPU loads each kernel, and grows each buffer, when a batch first needs it. These batches need most of them. */
async function warmUpRunner(runner: Runner): Promise<void> {
  const { sequences, maxRows, contextSize, draftLayers } = runner
  const sizes = [maxRows.sequence, 16, 8, 4, 2, 1].filter((size) => size < contextSize / 2)
  for (const size of sizes) {
    const ids = sequences.slice(0, size === maxRows.sequence ? maxRows.batch / size : 1).map(({ id }) => id)
    const tokens = Array<number>(size).fill(0)
    await runner.decode(ids.map((sequenceId) => ({ sequenceId, position: 0, tokens, outputs: size })))
    await draftLayers?.draft([{ sequenceId: 0, nextToken: 0, guess: () => 0 }], 1)
    for (const sequence of sequences) sequence.clear()
  }
}

/** One model, loaded in this process. */
export class EmbeddedModel {
  readonly vocabulary: Vocabulary

  private constructor(
    private readonly model: LoadedModel,
    readonly encoder: Encoder,
    /** Absent for an embedding model or a reranker. */
    readonly generator: TextGenerator | undefined,
    private readonly placement: Pick<LoadedModelInfo, "device" | "gpu" | "ramBytes" | "vram">,
  ) {
    this.vocabulary = model.vocabulary
  }

  static async load(options: LoadOptions, warn: (message: string) => void): Promise<EmbeddedModel> {
    const runtime = await startRuntime(options)
    const file = await ModelFile.read(runtime, options.path)
    const plan = await planMemory(file, options)
    if (plan.isRefused)
      throw new ProxyError("internal", `it ${plan.shortfall}. ${HOW_TO_SHRINK}`, { code: "out_of_memory" })
    if (plan.shortfall) warn(`${basename(options.path)} ${plan.shortfall}. ${HOW_TO_SHRINK}`)
    const model = await loadWeights(file, options, plan)
    const threads = startThreads(model, options.config)
    const draft = await loadDraftModel(model, options)
    const runner = file.isEncoder
      ? undefined
      : await createRunner({ model, draft, threads }, plan.shape, options)
    const generator = runner && (await createGenerator(model, runner, options, warn))
    return new EmbeddedModel(model, new Encoder(model, threads, options.config.context), generator, {
      device: plan.gpuSummary ?? `CPU, ${threads.count} thread${threads.count > 1 ? "s" : ""}`,
      gpu: runtime.gpu,
      ramBytes: plan.ramBytes,
      vram: plan.vram,
    })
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
  warmUp(): Promise<void> {
    return this.generator ? warmUpRunner(this.generator.model.runner) : this.encoder.warmUp()
  }

  async info(): Promise<LoadedModelInfo> {
    const { model, encoder } = this
    const { runner, prompter } = this.generator?.model ?? {}
    return {
      ...this.placement,
      architecture: model.file.architecture,
      contextSize: (runner ?? encoder).contextSize,
      sequences: runner?.sequences.length ?? 1,
      capacity: runner?.capacity,
      draftLayers: runner?.draftLayers !== undefined,
      capabilities: capabilitiesOf(model, {
        thinks: prompter?.thinking !== undefined,
        sees: runner?.images !== undefined && !runner.images.obstacle,
      }),
      imageObstacle: runner?.images?.obstacle,
      toolFormat: prompter && (prompter.traits.callFormat ?? "generic"),
      template: prompter?.source,
    }
  }
}
