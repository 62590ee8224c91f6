import type { Losses } from "../../../../adapters/internal/losses.js"
import type { InternalRequest } from "../../../../adapters/internal/request.js"
import { TextGenerator } from "../../generation/text-generator.js"
import { createPrompter, templateOf } from "../../model/chat-template.js"
import { type LoadedModel, loadWeights, loadWithoutWeights } from "../../model/load.js"
import { capabilitiesOf } from "../../model/model-info.js"
import type { LoadedModelInfo, LoadOptions, ServerBuild } from "../../model.js"
import { Encoder } from "../embedded/encoder.js"
import { startThreads } from "../embedded/start-threads.js"
import type { RunnerContext } from "../runner.js"
import type { RunnerModel } from "../runner-model.js"
import { serverContext } from "./context.js"
import { type LaunchedServer, launchServer } from "./launch.js"
import { ServerSampling } from "./sampling.js"
import { ServerScheduler } from "./scheduler.js"
import { ServerVocabulary } from "./vocabulary.js"

export interface ServerEvents {
  warn(message: string): void
  /** llama-server has ended, and this was the end of its log. */
  onExit(log: string): void
}

/** One model whose weights are in a llama-server. Its template, tokenizer, grammars and cache are in this process. */
export class ServerModel implements RunnerModel {
  readonly vocabulary: ServerVocabulary
  readonly generator: TextGenerator<RunnerContext>
  #encoder?: Promise<Encoder>

  private constructor(
    private readonly model: LoadedModel,
    private readonly options: LoadOptions,
    private readonly launched: LaunchedServer,
    warn: ServerEvents["warn"],
  ) {
    const { client, mediaMarker, readsImages, contextSize, sequences, disk } = launched
    const [vocabulary, sampling] = [
      new ServerVocabulary(model.native.tokenizer, client, readsImages),
      new ServerSampling(model.native.tokenizer),
    ]
    const connection = { client, vocabulary, sampling, mediaMarker }
    this.vocabulary = vocabulary
    this.generator = new TextGenerator(
      {
        runner: serverContext(client, contextSize, sequences),
        createScheduler: (cache, afterStep) => new ServerScheduler(connection, cache, afterStep),
        sampling,
        vocabulary,
        prompter: createPrompter({ ...model, vocabulary }, options.config),
        // The server has them as flags, which `server_args` can change.
        defaults: {},
        disk,
      },
      warn,
    )
  }

  static async load(
    options: LoadOptions,
    build: ServerBuild,
    { warn, onExit }: ServerEvents,
  ): Promise<ServerModel> {
    const model = await loadWithoutWeights(options)
    const launched = await launchServer(model.file, options, build, warn)
    void launched.server.exited.then(onExit)
    return new ServerModel(model, options, launched, warn)
  }

  requireGenerator(): TextGenerator<RunnerContext> {
    return this.generator
  }

  async prepare({ messages, settings }: InternalRequest, losses: Losses): Promise<void> {
    if (settings.cacheReuse) losses.add("n_cache_reuse", "ignored", "unsupported-setting")
    await this.vocabulary.images?.prepare(messages)
  }

  /** A llama-server either generates or embeds. So for embeddings, the weights are loaded here too, on the CPU. */
  get encoder(): Promise<Encoder> {
    const config = { ...this.options.config, gpu_layers: 0, draft: false }
    this.#encoder ??= loadWeights(this.model.file, { ...this.options, config }).then(
      (loaded) => new Encoder(loaded, startThreads(loaded, config), config.context),
    )
    return this.#encoder
  }

  async info(): Promise<LoadedModelInfo> {
    const { model } = this
    const { device, vram, contextSize, sequences, readsImages } = this.launched
    const { prompter } = this.generator.model
    return {
      device: `${device}, in llama-server`,
      architecture: model.file.architecture,
      contextSize,
      sequences,
      capabilities: [
        ...capabilitiesOf(model, prompter.thinking !== undefined),
        ...(readsImages ? (["vision"] as const) : []),
      ],
      toolFormat: prompter.traits.callFormat ?? "generic",
      template: templateOf(model.file, this.options.config),
      vram,
    }
  }
}
