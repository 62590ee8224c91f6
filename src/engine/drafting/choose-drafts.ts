import type { StepCosts } from "./step-costs.js"

/**
 * The draft lengths to consider. With the token before the draft, they give batches that suit the kernels: 2, 3, 4, 6,
 * 8…
 */
const LENGTHS = [1, 2, 3, 5, 7, 11, 15, 23, 31, 63]
export const MAX_DRAFT = Math.max(...LENGTHS)
/** Draft layers take a pass of their own for each token, so they are never asked for more than this many. */
export const MAX_DEPTH = 15

/** A draft must be expected to beat no draft by this factor, since both the chances and the costs are estimates. */
const MARGIN = 1.05
/** The time that our JavaScript adds to any step. */
const STEP_MS = 0.3
/**
 * Before drafting, the draft layers evaluate the accepted tokens. That costs about this fraction of one of their
 * passes.
 */
export const CATCH_UP_PASSES = 0.5
/** The cost of changing a pass's shape is spread over this many steps, for which the new shape is likely to last. */
const STEPS_PER_CHANGE = 10

export type DraftSource = "copy" | "layers"

/** What one job could draft. Each list has, for each token, the chance that it and all before it are right. */
export interface DraftOffer extends Record<DraftSource, readonly number[]> {
  /** How many drafted tokens still fit in its window. */
  room: number
}

export interface DraftCosts {
  passes: StepCosts
  /** The cost of one pass of the draft layers. */
  layers: StepCosts
  maxDraft: number
  /** The most rows of logits in one pass. */
  maxRows: number
  /** The longest draft that is free to undo. If a longer one has a wrong token, the accepted ones are evaluated again. */
  maxRollback: number
}

/** The jobs that draft share one pass, and the others share a second. */
export interface DraftPlan {
  /** Every draft is padded to this length, because a hybrid model evaluates sequences of unequal lengths apart. */
  length: number
  /** How many tokens the draft layers write. */
  depth: number
  /** The source of each job that drafts, by the job's index. */
  sources: ReadonlyMap<number, DraftSource>
}

const NO_DRAFTS: DraftPlan = { length: 0, depth: 0, sources: new Map() }

interface JobDraft {
  job: number
  source: DraftSource
  /** How many tokens the job is expected to get in the step. */
  tokens: number
  /** The chance that the whole draft is accepted. */
  allRight: number
}

function expectedTokens(chances: readonly number[], length: number): number {
  let tokens = 1
  for (let at = 0; at < length && at < chances.length; at++) tokens += chances[at] as number
  return tokens
}

/** Each job's better source at this length and depth, the most promising job first. */
function bestJobDrafts(offers: readonly DraftOffer[], length: number, depth: number): JobDraft[] {
  const drafts: JobDraft[] = []
  for (const [job, { copy, layers, room }] of offers.entries()) {
    if (room < length) continue
    const [copied, layered] = [expectedTokens(copy, length), expectedTokens(layers, depth)]
    if (copied >= layered)
      drafts.push({ job, source: "copy", tokens: copied, allRight: copy[length - 1] ?? 0 })
    else
      drafts.push({
        job,
        source: "layers",
        tokens: layered,
        allRight: (depth === length && layers[depth - 1]) || 0,
      })
  }
  return drafts.sort((a, b) => b.tokens - a.tokens)
}

/** What the model's own passes take in a step of `jobs` jobs, of which `drafting` verify a draft. */
function passesMs(passes: StepCosts, jobs: number, drafting: number, length: number): number {
  const shape = { jobs: drafting, length }
  if (drafting === jobs) return STEP_MS + passes.estimate(shape) + passes.changeMs(shape) / STEPS_PER_CHANGE
  const others = passes.estimate({ jobs: jobs - drafting, length: 0 })
  return STEP_MS + passes.estimate(shape) + others + 2 * passes.settlingMs
}

/**
 * Chooses, for the next step, which jobs draft, from which source and how many tokens.
 *
 * A longer step slows the jobs that gain nothing from it. So this maximises the geometric mean of the jobs' speeds, and
 * not their sum: one job may not double its speed by more than halving another's.
 */
export function chooseDrafts(offers: readonly DraftOffer[], costs: DraftCosts): DraftPlan {
  const { passes } = costs
  const jobs = offers.length
  const deepest = Math.max(...offers.map(({ layers }) => layers.length))
  // In prose, most steps have only an unlikely copy to draft, which would not pay even if it cost nothing.
  if (deepest === 0 && offers.every(({ copy }) => expectedTokens(copy, MAX_DRAFT) < MARGIN)) return NO_DRAFTS
  // Drafts are compared with a step without drafts, so that is measured first.
  if (passes.estimate({ jobs, length: 0 }) === 0) return NO_DRAFTS
  let best = {
    length: 0,
    depth: 0,
    drafts: [] as JobDraft[],
    speed: MARGIN / passesMs(passes, jobs, jobs, 0),
  }
  for (const length of LENGTHS.filter((length) => length <= costs.maxDraft)) {
    const mostDrafting = Math.min(jobs, Math.floor(costs.maxRows / (1 + length)))
    const passesByCount = Array.from({ length: mostDrafting }, (_, at) =>
      passesMs(passes, jobs, at + 1, length),
    )
    const replayMs = length > costs.maxRollback ? passes.estimate({ jobs: 1, length }) : 0
    for (const depth of [0, ...LENGTHS].filter((depth) => depth <= Math.min(length, deepest))) {
      const drafts = bestJobDrafts(offers, length, depth).slice(0, mostDrafting)
      let [product, replays, layerJobs] = [1, 0, 0]
      for (const [at, { source, tokens, allRight }] of drafts.entries()) {
        product *= tokens
        replays += 1 - allRight
        if (source === "layers") layerJobs++
        const layersMs =
          layerJobs > 0
            ? (depth + CATCH_UP_PASSES) * costs.layers.estimate({ jobs: layerJobs, length: 0 })
            : 0
        const speed = product ** (1 / jobs) / ((passesByCount[at] as number) + layersMs + replays * replayMs)
        if (product > 1 && speed > best.speed)
          best = { length, depth, drafts: drafts.slice(0, at + 1), speed }
      }
    }
  }
  const sources = new Map(best.drafts.map(({ job, source }) => [job, source]))
  return { length: best.length, depth: best.depth, sources }
}
