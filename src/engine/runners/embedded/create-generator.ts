import { stat } from "node:fs/promises"
import type { LlamaModel } from "node-llama-cpp"
import type { Settings } from "../../../../adapters/internal/settings.js"
import type { LocalModelConfig } from "../../../config/schema.js"
import { ModelCacheFolder } from "../../cache/model-folder.js"
import { TextGenerator } from "../../generation/text-generator.js"
import type { LoadOptions } from "../../model.js"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import { Scheduler } from "../../scheduler/scheduler.js"
import { createPrompter } from "./chat-template.js"
import { createContext } from "./load.js"
import { numberOf } from "./metadata.js"
import { EmbeddedRunner } from "./runner.js"
import { createSampling } from "./sampling.js"

/** What the model's configuration says, or else what its GGUF recommends. */
export function samplingDefaults(model: LlamaModel, config: LocalModelConfig): Settings {
  const recommended = (key: string): number | undefined => numberOf(model, `general.sampling.${key}`)
  return {
    temperature: config.temperature ?? recommended("temp"),
    topP: config.top_p ?? recommended("top_p"),
    topK: config.top_k ?? recommended("top_k"),
    minP: config.min_p ?? recommended("min_p"),
    repeatPenalty: config.repeat_penalty ?? recommended("penalty_repeat"),
    presencePenalty: config.presence_penalty,
    frequencyPenalty: config.frequency_penalty,
  }
}

async function cacheFolderFor(
  { llama }: LlamaModel,
  { cache, path, config }: LoadOptions,
): Promise<ModelCacheFolder | undefined> {
  if (!cache) return undefined
  const { size, mtimeMs } = await stat(path)
  const identity = [path, size, mtimeMs, llama.llamaCppRelease.release, llama.gpu, config.kv_type]
  return new ModelCacheFolder(cache, path, identity)
}

/** Creates a loaded model's context, opens its disk cache, and builds a text generator on them. */
export async function createGenerator(
  model: LlamaModel,
  vocabulary: Vocabulary,
  options: LoadOptions,
  threads: number,
  warn: (message: string) => void,
): Promise<TextGenerator> {
  const { config } = options
  const folder = await cacheFolderFor(model, options)
  const context = await createContext(model, config, threads, await folder?.readSequenceCount())
  const shape = { sequences: context.totalSequences, flashAttention: context.flashAttention }
  const disk = await folder?.open(shape, { rememberSequences: !config.parallel, warn })
  const runner = new EmbeddedRunner(context, config.context)
  return new TextGenerator(
    {
      runner,
      createScheduler: (cache, afterStep) => new Scheduler(runner, cache, afterStep),
      sampling: createSampling(context, vocabulary),
      encodeDraft:
        config.draft === false ? undefined : (text) => model.tokenize(text, true, "trimLeadingSpace"),
      vocabulary,
      prompter: createPrompter(model, vocabulary, config),
      defaults: samplingDefaults(model, config),
      disk,
    },
    warn,
  )
}
