import { ProxyError } from "../../../adapters/internal/errors.js"
import { AGENT_CONTEXT, CODING_CONTEXT } from "../../models/context-sizes.js"
import { Fitter } from "../llama/fitter.js"
import { ON_CPU, type Placement } from "../llama/placement.js"
import type { LoadedModelInfo, LoadOptions } from "../model.js"
import { encoderWindow, wantsSnapshots } from "./context-params.js"
import {
  BASE_BATCH,
  type ContextShape,
  type Fits,
  growShape,
  shrinkWindow,
  withWindow,
} from "./context-shape.js"
import { type Allocation, DryRun, totalOf } from "./dry-run.js"
import { type Machine, measureMachine } from "./machine.js"
import type { ModelFile } from "./model-file.js"
import { configuredPlacement, describePlacement, isPlacedByHand } from "./place-weights.js"

/** The smallest window in which Claude Code's prompt and reserves leave room to work. Layers move to the CPU to keep it. */
const LEAST_AGENT_WINDOW = 49_152
/** Once a model has its window, it may grow into this share of the remaining main memory. */
const GROWTH_SHARE = 0.25
/** If the weights do not fit in the main memory and are paged, the contexts may take this share of it. */
const PAGING_SHARE = 0.5

export interface MemoryPlan extends Pick<LoadedModelInfo, "vram"> {
  placement: Placement
  shape: ContextShape
  /** The main memory that it takes, not counting what a GPU allocates there. */
  ramBytes: number
  /** The memory of its weights and one window, in the main memory and the GPUs together. */
  leastBytes: number
  /** Set if the main memory cannot hold it, so that the system has to page. */
  exceedsRam: boolean
  /** Which GPUs hold what. Absent on the CPU. */
  gpuSummary?: string
  /** Why its window is too short for an agent, or why it will be slow. It follows the model's name: "needs about 9 GB…". */
  shortfall?: string
  /** Set if it must not be loaded. `shortfall` then says why. */
  isRefused: boolean
}

const gigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(1)} GB`
const isWeights = ({ use }: Allocation): boolean => use === "model" || use === "draft weights"
const onGpu = (allocations: Allocation[], index: number) => allocations.filter(({ gpu }) => gpu === index)

class MemoryPlanner {
  readonly #file: ModelFile
  /** Set for an encoder, and where the configuration sets `context`. */
  readonly #hasFixedWindow: boolean
  /**
   * The starting shape: one window that suits any coding agent, with the smallest other values that the configuration
   * allows.
   */
  readonly #wanted: ContextShape
  readonly #leastWindow: number

  constructor(
    private run: DryRun,
    private readonly options: LoadOptions,
    private readonly machine: Machine,
  ) {
    const { context, parallel = 1, micro_batch = BASE_BATCH } = options.config
    const { file } = run
    const window = file.isEncoder
      ? encoderWindow(file, context)
      : (context ?? Math.min(file.trainedContext ?? AGENT_CONTEXT, CODING_CONTEXT))
    this.#file = file
    this.#hasFixedWindow = file.isEncoder || context !== undefined
    this.#leastWindow = Math.min(window, LEAST_AGENT_WINDOW)
    this.#wanted = {
      contextSize: window,
      capacity: window,
      sequences: parallel,
      snapshots: 0,
      batchSize: micro_batch,
    }
  }

  async plan(): Promise<MemoryPlan> {
    if (this.run.placement.gpuLayers > 0 && !isPlacedByHand(this.#file, this.options.config))
      await this.#placeWeights()
    const affordable = await this.#affordableShape()
    const base = await this.#shrink(affordable, this.#fitsGpus)
    const shape = this.#file.isEncoder ? base : await this.#grow(base)
    const plan = await this.#describe(shape, base.contextSize < affordable.contextSize)
    const leastBytes = totalOf(await this.run.measure(base))
    this.run.free()
    return { ...plan, leastBytes }
  }

  /**
   * When the GPUs are too small, experts move to the CPU first. Then the window shrinks to an agent's minimum, and then
   * layers move.
   */
  async #placeWeights(): Promise<void> {
    const { config } = this.options
    const affordable = await this.#affordableShape()
    if (await this.#fitsGpus(affordable)) return
    const unmoved = this.run.placement
    const { isMixture } = this.#file
    // The fitter does not count draft layers, whose working memory grows once their experts are on the CPU.
    if (isMixture)
      this.run = await this.run.moveTo(
        configuredPlacement(this.#file, { ...config, cpu_experts: true }, this.machine),
      )
    const keepsWindow = this.#hasFixedWindow || (await this.#fitsGpus(affordable))
    const window = Math.min(affordable.contextSize, this.#leastWindow)
    const shape = keepsWindow ? affordable : withWindow(affordable, window)
    if (!isMixture && (await this.#fitsGpus(shape))) return

    const unseen = (await this.run.measure(shape)).filter(({ use }) => use !== "model" && use !== "context")
    const margins = this.machine.gpus.map(
      ({ free, budget }, index) => free - budget + totalOf(onGpu(unseen, index)),
    )
    const fitted = (await this.run.fit(shape, margins)) ?? unmoved
    this.run = await this.run.moveTo(fitted.gpuLayers > 0 ? fitted : ON_CPU)
  }

  /** The wanted shape, with a window that the main memory allows. */
  async #affordableShape(): Promise<ContextShape> {
    const { ram, isMac } = this.machine
    const shape = await this.#shrink(this.#wanted, async (one) => (await this.#inRam(one)).all <= ram)
    // A token reads only a few experts of a mixture-of-experts model, so paging some of them costs less than a short
    // window.
    const prefersPaging = this.#file.isMixture && shape.contextSize < this.#leastWindow
    if (isMac || (!prefersPaging && (await this.#inRam(shape)).all <= ram)) return shape
    // The weights will be paged, so the window gets a share of its own.
    return this.#shrink(this.#wanted, async (one) => (await this.#inRam(one)).contexts <= ram * PAGING_SHARE)
  }

  async #grow(base: ContextShape): Promise<ContextShape> {
    const { config } = this.options
    const { all } = await this.#inRam(base)
    const allowed = all + Math.max(0, this.machine.ram - all) * GROWTH_SHARE
    const growth = {
      config,
      // A window that had to shrink does not grow again.
      trainedContext: base.contextSize < this.#wanted.contextSize ? 0 : (this.#file.trainedContext ?? 0),
      onGpu: this.run.placement.gpuLayers > 0,
      wantsSnapshots: wantsSnapshots(this.run, config),
    }
    const fits: Fits = async (shape) => (await this.#inRam(shape)).all <= allowed && this.#fitsGpus(shape)
    return growShape(base, growth, fits)
  }

  async #shrink(shape: ContextShape, fits: Fits): Promise<ContextShape> {
    return this.#hasFixedWindow ? shape : shrinkWindow(shape, fits)
  }

  readonly #fitsGpus: Fits = async (shape) => {
    const allocations = await this.run.measure(shape)
    return this.machine.gpus.every(({ budget }, index) => totalOf(onGpu(allocations, index)) <= budget)
  }

  async #inRam(shape: ContextShape): Promise<{ all: number; contexts: number }> {
    const allocations = await this.run.measure(shape)
    const inRam = allocations.filter(({ gpu }) => gpu === undefined || this.machine.sharesMemory)
    return { all: totalOf(inRam), contexts: totalOf(inRam.filter((one) => !isWeights(one))) }
  }

  async #describe(shape: ContextShape, isCutByGpu: boolean): Promise<Omit<MemoryPlan, "leastBytes">> {
    const { gpus, ram, isMac } = this.machine
    const { placement } = this.run
    const allocations = await this.run.measure(shape)
    const used = totalOf(allocations.filter(({ gpu }) => gpu !== undefined))
    const inRam = (await this.#inRam(shape)).all
    const exceedsRam = inRam > ram
    const plan = {
      placement,
      shape,
      exceedsRam,
      isRefused: false,
      ramBytes: totalOf(allocations) - used,
      vram: used > 0 ? { total: gpus.reduce((sum, { total }) => sum + total, 0), used } : undefined,
      gpuSummary: describePlacement(this.run, this.machine),
    }
    const window = `a window of ${shape.contextSize} tokens`
    const spare = `${isMac ? "this Mac" : "this machine"} can spare ${gigabytes(ram)}`
    const isByHand = isPlacedByHand(this.#file, this.options.config)
    const byHand = isByHand ? " (gpu_layers, gpu_split and cpu_experts keep layers from moving off it)" : ""
    for (const [index, { name, limit }] of gpus.entries()) {
      const bytes = totalOf(onGpu(allocations, index))
      const shortfall = `needs about ${gigabytes(bytes)} of ${name} with ${window}, and ${gigabytes(limit)} are free${byHand}`
      if (bytes > limit) return { ...plan, shortfall, isRefused: true }
    }
    if (exceedsRam) {
      const shortfall = `needs about ${gigabytes(inRam)} of main memory with ${window}, and ${spare}`
      // A Mac cannot page out what its GPU is using, so it would page out the user's programs.
      if (!isMac || isByHand || this.#hasFixedWindow) return { ...plan, shortfall }
      return { ...plan, shortfall: `${shortfall} (with a context set, it loads anyway)`, isRefused: true }
    }
    if (shape.contextSize >= this.#leastWindow) return plan
    const reason = isCutByGpu ? `the GPU is full${byHand}` : spare
    return { ...plan, shortfall: `has ${window}, which is short for an agent, because ${reason}` }
  }
}

/** Decides where a model's weights go and what shape its contexts have, before any of them takes memory. */
export async function planMemory(
  file: ModelFile,
  options: LoadOptions,
  machine = measureMachine(file.runtime, { heldBytes: options.heldBytes }),
): Promise<MemoryPlan> {
  const { config } = options
  if (file.isDraftOnly)
    throw new ProxyError(
      "internal",
      "it holds only draft layers. Name it as the draft of the model that it is for",
    )
  const placement = configuredPlacement(file, config, machine)
  return new MemoryPlanner(
    await DryRun.load(new Fitter(file.runtime), file, placement, options),
    options,
    machine,
  ).plan()
}
