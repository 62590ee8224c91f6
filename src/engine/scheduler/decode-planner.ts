import {
  CATCH_UP_PASSES,
  chooseDrafts,
  type DraftCosts,
  type DraftOffer,
  type DraftPlan,
  type DraftSource,
  MAX_DEPTH,
  MAX_DRAFT,
} from "../drafting/choose-drafts.js"
import { LayerAcceptance } from "../drafting/layer-acceptance.js"
import { StepCosts } from "../drafting/step-costs.js"
import type { Runner } from "../runner.js"
import type { RunningJob } from "./job.js"
import { maxRollback } from "./rollback.js"
import { TurnTaking } from "./turn-taking.js"

/**
 * Inactive draft layers are reconsidered only this often, because that takes longer than the rest of a step's planning.
 */
const STEPS_BETWEEN_CHECKS = 16

export interface Draft {
  source: DraftSource
  tokens: readonly number[]
}

/** One pass over the weights. Each job evaluates its next token, and then its draft, padded to `length`. */
export interface DecodePass {
  length: number
  parts: { running: RunningJob; draft?: Draft }[]
}

/**
 * Decides what the decoding jobs evaluate in each step, from the measured costs of passes and the acceptance of drafts.
 */
export class DecodePlanner {
  readonly #costs: DraftCosts
  readonly #acceptance = new LayerAcceptance()
  readonly #turns: TurnTaking
  #inactiveSteps = 0

  constructor(private readonly runner: Runner) {
    this.#costs = {
      passes: new StepCosts(runner.onCpu),
      layers: new StepCosts(runner.onCpu),
      maxDraft: Math.min(MAX_DRAFT, runner.maxRows.sequence - 1),
      maxRows: Math.min(runner.maxRows.batch, runner.batchSize),
      maxRollback: maxRollback(runner),
    }
    this.#turns = new TurnTaking(this.#costs.passes)
  }

  /** The most tokens that a step can add to a decoding job's slot. */
  mostTokens({ job, slot }: RunningJob): number {
    return Math.min(
      1 + (job.drafter ? this.#costs.maxDraft : 0),
      this.runner.contextSize - slot.tokens.length,
    )
  }

  /** The passes of the next step. It runs the draft layers if they are chosen. */
  async plan(decoding: readonly RunningJob[]): Promise<DecodePass[]> {
    const jobs = this.runner.onCpu ? this.#turns.jobsOfStep(decoding) : decoding
    this.#activateLayersIfTheyPay()
    this.#acceptance.age()
    const plan = chooseDrafts(
      jobs.map((running) => this.#offerOf(running)),
      this.#costs,
    )
    const drafting = await this.#draft(jobs, plan)
    const others = jobs.filter((_, at) => !plan.sources.has(at)).map((running) => ({ running }))
    const passes = [
      { length: plan.length, parts: drafting },
      { length: 0, parts: others },
    ]
    return passes.filter(({ parts }) => parts.length > 0)
  }

  recordPass({ parts, length }: DecodePass, ms: number): void {
    this.#costs.passes.record({ jobs: parts.length, length }, ms)
  }

  recordDraft({ job, acceptance }: RunningJob, { source, tokens }: Draft, accepted: number): void {
    if (tokens.length === 0) return
    job.countDraft(tokens.length, accepted)
    if (source === "layers") acceptance?.record(tokens.length, accepted)
  }

  /**
   * Active draft layers evaluate every prompt too, which adds a few percent to prefill. So they are turned off if they
   * do not pay.
   */
  beforePrefill(): void {
    this.#costs.passes.interrupt()
    if (this.runner.draftLayers?.active) this.runner.draftLayers.active = this.#layersPay()
  }

  #activateLayersIfTheyPay(): void {
    const { draftLayers } = this.runner
    if (!draftLayers || draftLayers.active) return
    this.#inactiveSteps++
    if (this.#inactiveSteps % STEPS_BETWEEN_CHECKS === 0) draftLayers.active = this.#layersPay()
  }

  /** Whether the draft layers would speed up a lone job that has nothing to copy. */
  #layersPay(): boolean {
    const isMeasured = this.#costs.passes.estimate({ jobs: 1, length: 0 }) > 0
    if (!isMeasured) return this.runner.draftLayers?.active ?? false
    const offer = { copy: [], layers: this.#acceptance.chances(MAX_DEPTH), room: MAX_DRAFT }
    return chooseDrafts([offer], this.#costs).length > 0
  }

  #offerOf(running: RunningJob): DraftOffer {
    const { job, slot } = running
    const room = this.mostTokens(running) - 1
    running.acceptance ??= new LayerAcceptance(this.#acceptance)
    running.acceptance.age()
    // A step yields one token more than it accepts.
    const depth = this.runner.draftLayers?.canDraft(slot.id) ? Math.min(MAX_DEPTH, job.tokensLeft - 1) : 0
    return { copy: job.drafter?.chances(room) ?? [], layers: running.acceptance.chances(depth), room }
  }

  async #draft(
    jobs: readonly RunningJob[],
    { length, depth, sources }: DraftPlan,
  ): Promise<DecodePass["parts"]> {
    const layerJobs = jobs.filter((_, at) => sources.get(at) === "layers")
    if (layerJobs.length === 0 && this.runner.draftLayers?.active) this.#costs.layers.age()
    const layered = layerJobs.length > 0 ? await this.#runLayers(layerJobs, depth) : []
    return jobs.flatMap((running, at) => {
      const source = sources.get(at)
      if (!source) return []
      const tokens =
        source === "copy" ? running.job.drafter?.draft(length) : layered[layerJobs.indexOf(running)]
      return [{ running, draft: { source, tokens: tokens?.slice(0, running.job.tokensLeft - 1) ?? [] } }]
    })
  }

  async #runLayers(jobs: readonly RunningJob[], depth: number): Promise<number[][]> {
    const { draftLayers } = this.runner
    const requests = jobs.map(({ job, slot, nextToken }) => ({
      sequenceId: slot.id,
      nextToken: nextToken as number,
      guess: job.guess.bind(job),
    }))
    await draftLayers?.catchUp()
    const began = performance.now()
    const drafts = (await draftLayers?.draft(requests, depth)) ?? []
    this.#costs.layers.record(
      { jobs: jobs.length, length: 0 },
      (performance.now() - began) / (depth + CATCH_UP_PASSES),
    )
    return drafts
  }
}
