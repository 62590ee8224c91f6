import { stat } from "node:fs/promises"
import { LLAMA_CPP_RELEASE } from "../../models/llama-server/installed.js"
import type { DiskCache } from "../cache/disk.js"
import { ModelCacheFolder } from "../cache/model-folder.js"
import { TextGenerator } from "../generation/text-generator.js"
import { createPrompter } from "../model/chat-template.js"
import type { LoadedModel } from "../model/load.js"
import { samplingDefaults } from "../model/sampling-defaults.js"
import type { LoadOptions } from "../model.js"
import type { Runner } from "../runner.js"
import { createSampling } from "../sampling/create-sampling.js"
import { Scheduler } from "../scheduler/scheduler.js"

/** Changes with the layout of a state's file. */
const STATE_FORMAT = 2

async function openDiskCache(
  { file }: LoadedModel,
  { cache, path, draftPath, config }: LoadOptions,
  warn: (message: string) => void,
): Promise<DiskCache | undefined> {
  if (!cache) return undefined
  const files = await Promise.all((draftPath ? [path, draftPath] : [path]).map((one) => stat(one)))
  const stamps = files.map(({ size, mtimeMs }) => [size, mtimeMs])
  const identity = [STATE_FORMAT, path, stamps, LLAMA_CPP_RELEASE, file.runtime.gpu, config.kv_type]
  return new ModelCacheFolder(cache, path, identity).open({ warn })
}

/** Opens a model's disk cache, and builds a text generator on it and the runner. */
export async function createGenerator(
  model: LoadedModel,
  runner: Runner,
  options: LoadOptions,
  warn: (message: string) => void,
): Promise<TextGenerator> {
  const { config } = options
  const { file, native, vocabulary } = model
  return new TextGenerator(
    {
      runner,
      createScheduler: (cache, afterStep) => new Scheduler(runner, cache, afterStep),
      sampling: createSampling(native.tokenizer, vocabulary),
      encodeDraft: config.draft === false ? undefined : (text) => vocabulary.encodeContinuation(text),
      vocabulary,
      prompter: createPrompter(model, config),
      defaults: samplingDefaults(file, config),
      disk: await openDiskCache(model, options, warn),
    },
    warn,
  )
}
