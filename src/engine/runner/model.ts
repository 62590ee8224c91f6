import { invalid } from "../../../adapters/internal/errors.js"
import type { TextGenerator } from "../generation/text-generator.js"
import { startRuntime } from "../llama/runtime.js"
import type { CpuThreads } from "../llama/threads.js"
import { loadDraftModel } from "../model/draft-model.js"
import { gpuMemory } from "../model/gpu-memory.js"
import { type LoadedModel, loadWeights } from "../model/load.js"
import { ModelFile } from "../model/model-file.js"
import { capabilitiesOf } from "../model/model-info.js"
import type { LoadedModelInfo, LoadOptions } from "../model.js"
import type { Vocabulary } from "../prompt/vocabulary.js"
import type { Runner } from "../runner.js"
import { createGenerator } from "./create-generator.js"
import { createRunner } from "./create-runner.js"
import { Encoder } from "./encoder.js"
import { startThreads } from "./start-threads.js"

async function describeDevice({ file, gpuLayers }: LoadedModel, { count }: CpuThreads): Promise<string> {
  const { llama } = file.runtime
  const { totalLayers } = file.insights
  if (!llama.gpu || gpuLayers === 0) return `CPU, ${count} thread${count > 1 ? "s" : ""}`
  const names = (await llama.getGpuDeviceNames()).join(", ")
  return `${names} (${llama.gpu}), ${Math.min(gpuLayers, totalLayers)} of ${totalLayers} layers`
}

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
    const { llama } = runtime
    const [file, before] = await Promise.all([ModelFile.read(runtime, options.path), gpuMemory(llama)])
    const model = await loadWeights(file, options)
    const threads = startThreads(model, options.config)
    const draft = await loadDraftModel(model, options)
    const created = file.isEncoder ? undefined : await createRunner({ model, draft, threads }, options)
    const generator = created && (await createGenerator(model, created.runner, options, warn))
    const usedVram = before.free - (await gpuMemory(llama)).free
    const cpuShare = Math.max(0, 1 - model.gpuLayers / file.insights.totalLayers)
    return new EmbeddedModel(model, new Encoder(model, threads, options.config.context), generator, {
      device: await describeDevice(model, threads),
      gpu: llama.gpu || undefined,
      ramBytes: Math.round(options.bytes * cpuShare + (created?.bytes.ram ?? 0)),
      vram: model.gpuLayers > 0 && usedVram > 0 ? { total: before.total, used: usedVram } : undefined,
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
