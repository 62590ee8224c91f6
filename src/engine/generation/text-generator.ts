import { mkdir, readFile, stat, writeFile } from "node:fs/promises"
import { join } from "node:path"
import type { LlamaContext, LlamaModel } from "node-llama-cpp"
import { invalid, messageOf } from "../../../adapters/internal/errors.js"
import type { Losses } from "../../../adapters/internal/losses.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import { MAX_CHOICES, ReplyWriter } from "../../../adapters/stream/reply-writer.js"
import { transformRequest } from "../../../adapters/transform/index.js"
import { digest } from "../../models/digest.js"
import { DiskCache } from "../cache/disk.js"
import { folderName } from "../cache/files.js"
import { PrefixCache } from "../cache/prefix-cache.js"
import { type Memory, Slot } from "../cache/slot.js"
import type { GenerateParams, LoadOptions } from "../process/protocol.js"
import type { Input } from "../prompt/prompt-tokenizer.js"
import type { Prompter } from "../prompt/prompter.js"
import { prompterFor, templateOf } from "../runners/embedded/chat-template.js"
import { createContext } from "../runners/embedded/load.js"
import { LogprobReader } from "../runners/embedded/logprobs.js"
import { metadataOf } from "../runners/embedded/metadata.js"
import { nativeContext } from "../runners/embedded/native.js"
import { samplingDefaults } from "../runners/embedded/sampler.js"
import type { Vocabulary } from "../runners/embedded/vocabulary.js"
import { Scheduler } from "../scheduler/scheduler.js"
import { Answer, type AnswerTools, type Outlet } from "./active-request.js"
import { Planner } from "./planner.js"

function memoryOf(model: LlamaModel): Memory {
  const { isHybrid, isRecurrent, swaSize } = model.fileInsights
  if (isHybrid || isRecurrent) return { kind: "recurrent" }
  if (swaSize) return { kind: "window", size: swaSize }
  // llama.cpp aborts if asked to shift positions that have several dimensions, or compressed keys.
  return {
    kind: "plain",
    shiftable: !metadataOf(model, "ARCH.rope.dimension_sections") && model.architecture !== "deepseek2",
  }
}

/** Everything that generates text with one loaded model. */
export class Generator {
  readonly prompter: Prompter
  readonly template: string
  readonly contextSize: number
  readonly sequences: number
  readonly #planner: Planner
  readonly #scheduler: Scheduler
  readonly #tools: AnswerTools
  readonly #answers = new Map<number, Answer>()

  private constructor(
    model: LlamaModel,
    vocabulary: Vocabulary,
    context: LlamaContext,
    { config }: LoadOptions,
    disk: DiskCache | undefined,
    warn: (message: string) => void,
  ) {
    this.template = templateOf(model)
    this.prompter = prompterFor(model, vocabulary, config)
    // llama.cpp rounds a context up, and the user is held to the size that they asked for.
    this.contextSize = Math.min(context.contextSize, config.context ?? context.contextSize)
    this.sequences = context.totalSequences
    const [native, memory] = [nativeContext(context), memoryOf(model)]
    const slots = Array.from({ length: this.sequences }, (_, id) => new Slot(id, native, model, memory))
    const cache = new PrefixCache(slots, memory, this.contextSize, disk, warn)
    let logprobs: LogprobReader | undefined
    this.#tools = {
      model,
      vocabulary,
      context: native,
      everyLandmark: cache.needsCheckpoints,
      logprobs: () => (logprobs ??= new LogprobReader(model, vocabulary)),
    }
    this.#planner = new Planner(this.#tools, this.prompter, samplingDefaults(model, config), this.contextSize)
    this.#scheduler = new Scheduler(native, cache, !model.llama.gpu, () => this.#flush())
    Generator.#contexts.add(context)
  }

  /** The library frees a context that nothing refers to, and we hold only its native half. */
  static readonly #contexts = new Set<LlamaContext>()

  static async create(
    model: LlamaModel,
    vocabulary: Vocabulary,
    options: LoadOptions,
    threads: number,
    warn: (message: string) => void,
  ): Promise<Generator> {
    const { cache, path, config } = options
    const { size, mtimeMs } = await stat(path)
    const identity = [
      path,
      size,
      mtimeMs,
      model.llama.llamaCppRelease.release,
      model.llama.gpu,
      config.kv_type,
    ]
    const folder = cache && join(cache.folder, folderName(path, digest(identity)))
    const fitFile = folder && join(folder, "sequences")
    const remembered = fitFile && Number(await readFile(fitFile, "utf8").catch(() => ""))
    const context = await createContext(model, config, threads, remembered || undefined)
    let disk: DiskCache | undefined
    try {
      if (cache && folder && fitFile) {
        await mkdir(folder, { recursive: true })
        if (!config.parallel) await writeFile(fitFile, String(context.totalSequences))
        disk = await DiskCache.open(
          cache,
          folder,
          digest([identity, context.totalSequences, context.flashAttention]),
        )
      }
    } catch (error) {
      warn(`The prefix cache cannot use the disk: ${messageOf(error)}`)
    }
    return new Generator(model, vocabulary, context, options, disk, warn)
  }

  inputs(request: InternalRequest, losses: Losses): Input[] {
    return this.#planner.inputs(transformRequest(request, this.prompter.abilities, losses), losses)
  }

  start(id: number, { request, caller, strict }: GenerateParams, losses: Losses, outlet: Outlet): void {
    const { abilities } = this.prompter
    const fitted = transformRequest(request, abilities, losses)
    const planned = this.#planner.plan(fitted, losses)
    if (planned.length * (fitted.settings.choices ?? 1) > MAX_CHOICES)
      throw invalid("n", `asks for over ${MAX_CHOICES} answers`)
    if (strict) losses.assertFaithful()
    const owner = JSON.stringify([caller, fitted.settings.cacheSalt])
    const answer = new Answer(
      fitted,
      planned,
      owner,
      new ReplyWriter(request, abilities),
      this.#tools,
      outlet,
    )
    this.#scheduler.submit(answer.tasks)
    this.#answers.set(id, answer)
  }

  cancel(id: number): void {
    const answer = this.#answers.get(id)
    if (answer) answer.cancelled = true
  }

  /** Stops every answer, and saves the cache. */
  close(): Promise<void> {
    for (const id of this.#answers.keys()) this.cancel(id)
    return this.#scheduler.close()
  }

  #flush(): void {
    for (const [id, answer] of this.#answers) {
      answer.flush()
      if (answer.done) this.#answers.delete(id)
    }
  }
}
