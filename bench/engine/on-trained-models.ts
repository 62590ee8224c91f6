import { availableParallelism } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { randomModel } from "../../test/support/models.js"
import { scratchFolder } from "../../test/support/processes.js"
import { figure, median, printTable } from "../figures.js"
import { type Contestant, rotated, type Setup } from "./contestant.js"
import type { Options } from "./options.js"
import {
  CHARACTERS_PER_TOKEN,
  type Figures,
  type Scenario,
  SETTLE_MS,
  throughput,
  user,
  warmStarts,
} from "./scenarios.js"
import { Dragoman, LlamaServer, Ollama } from "./servers.js"

// The comparisons on trained models. All servers get the same threads and sequences, and take turns for each row.

/**
 * Each round has new processes. llama-server's n-gram drafting remembers earlier answers, and would otherwise
 * draft a round's answers from those of the round before.
 */
async function runRound(
  title: string,
  contestants: Contestant[],
  scenarios: Scenario[],
  round: number,
): Promise<Figures[]> {
  const results = contestants.map((): Figures => ({}))
  try {
    for (const contestant of contestants) {
      await contestant.start()
      // A process's first request is slower than the rest.
      await contestant.ask("main", [user("Hello")], 1)
    }
    await sleep(SETTLE_MS)
    for (const scenario of scenarios) {
      for (const [at, contestant] of rotated([...contestants.entries()], round)) {
        const figures = await scenario(contestant, "main", `${round}${round}${round}.`)
        results[at] = { ...results[at], ...figures }
        const listed = Object.entries(figures).map(([name, ms]) => `${name}: ${figure(ms)}`)
        console.log(`${title}, round ${round + 1}, ${contestant.name}, in ms: ${listed.join("; ")}`)
        await contestant.settle()
      }
    }
  } finally {
    for (const contestant of contestants) await contestant.stop()
  }
  return results
}

/** Prints each figure's median over the rounds, with Dragoman's speed against the others'. */
async function compare(
  title: string,
  contestants: Contestant[],
  scenarios: Scenario[],
  rounds: number,
): Promise<void> {
  for (const contestant of contestants) console.log(`${contestant.name}: ${contestant.build()}`)
  const results: Figures[][] = []
  for (let round = 0; round < rounds; round++)
    results.push(await runRound(title, contestants, scenarios, round))
  const isOurs = contestants.map((contestant) => contestant instanceof Dragoman)
  const rows = Object.keys(results[0]?.[0] ?? {}).map((name) => {
    const medians = contestants.map((_, at) => median(results.map((round) => round[at]?.[name] ?? 0)))
    const [own = 0, ...others] = medians.filter((_, at) => isOurs[at])
    const baselines = [Math.min(...medians.filter((_, at) => !isOurs[at])), ...others]
    return [name, ...medians.map(figure), ...baselines.map((ms) => `${(ms / own).toFixed(2)}×`)]
  })
  const otherBuilds = contestants.filter((_, at) => isOurs[at]).slice(1)
  const ratios = ["the fastest peer", ...otherBuilds.map(({ name }) => name)].map((name) => `against ${name}`)
  const head = ["ms", ...contestants.map(({ name }) => name), ...ratios]
  printTable(`${title}, median of ${rounds}`, head, rows)
}

function setupOf(options: Options, models: Setup["models"], context: number): Setup {
  const { threads = availableParallelism(), dragoman, env } = options
  return { models, context, threads, dragoman, env }
}

function serversOf(options: Options, setup: Setup): Contestant[] {
  const ollama = options.ollama ? [new Ollama(setup)] : []
  const baseline = options.baseline
    ? [new Dragoman({ ...setup, dragoman: options.baseline }, undefined, "baseline")]
    : []
  return [new Dragoman(setup), ...baseline, new LlamaServer(setup, options.llamaServer), ...ollama]
}

export async function compareThroughput(options: Options): Promise<void> {
  // All these hold four contexts at the same time, so the contexts are small.
  const setup = setupOf(options, { main: options.model }, options.tokens + 1048)
  const drafting = { name: "llama-server, ngram-mod", flags: ["--spec-type", "ngram-mod"], hugePages: true }
  const contestants = [
    ...serversOf(options, setup),
    new LlamaServer(setup, options.llamaServer, drafting),
    new Dragoman(setup, false),
  ]
  const scenarios = throughput(options.tokens * CHARACTERS_PER_TOKEN, options.rows)
  await compare("throughput", contestants, scenarios, options.rounds)
}

export async function compareWarmStarts(options: Options): Promise<void> {
  const other = await randomModel(join(scratchFolder(), "other.gguf"), { context: 8192, letters: true })
  const setup = setupOf(options, { main: options.warmModel, other }, 8192)
  const scenario = warmStarts(options.warmTokens * CHARACTERS_PER_TOKEN, options.subAgents)
  await compare("warm starts", serversOf(options, setup), [scenario], options.warmRounds)
}
