import { availableParallelism, cpus } from "node:os"
import { join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { randomModel } from "../test/support/models.js"
import { scratchFolder } from "../test/support/processes.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { BareLoop } from "./engine/bare-loop.js"
import type { Contestant, Setup } from "./engine/contestant.js"
import {
  CHARACTERS_PER_TOKEN,
  type Figures,
  type Scenario,
  SETTLE_MS,
  throughput,
  user,
  warmStarts,
} from "./engine/scenarios.js"
import { Dragoman, LlamaServer, Ollama } from "./engine/servers.js"
import { figure, median, printTable } from "./figures.js"
import { nativeLlamaServer, smolLm } from "./peers.js"

const { values: flags } = parseArgs({
  options: {
    model: { type: "string", default: smolLm("1.7B") },
    "warm-model": { type: "string", default: smolLm("135M") },
    "llama-server": { type: "string" },
    /** `ollama` or `bare-loop`. Ollama comes from `scripts/fetch-peers ollama`. */
    also: { type: "string", multiple: true, default: [] },
    threads: { type: "string", default: String(availableParallelism()) },
    rounds: { type: "string", default: "3" },
    "warm-rounds": { type: "string", default: "1" },
    tokens: { type: "string", default: "1000" },
    "warm-tokens": { type: "string", default: "7000" },
    "sub-agents": { type: "string", default: "4" },
    /** The start of a table's title, such as `throughput` or `warm`. */
    only: { type: "string", multiple: true, default: [""] },
    /** The start of a row's name in the table of throughput, such as `prose`. */
    row: { type: "string", multiple: true, default: [""] },
  },
})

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
      for (let turn = 0; turn < contestants.length; turn++) {
        const at = (round + turn) % contestants.length
        const contestant = contestants[at] as Contestant
        const figures = await scenario(contestant, "main", `${round}${round}${round}.`)
        results[at] = { ...results[at], ...figures }
        const listed = Object.entries(figures).map(([name, ms]) => `${name}: ${figure(ms)}`)
        console.log(`${title}, round ${round + 1}, ${contestant.name}, in ms: ${listed.join("; ")}`)
        if (contestant instanceof Dragoman) await sleep(SETTLE_MS)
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
  if (!flags.only.some((start) => title.startsWith(start))) return
  const results: Figures[][] = []
  for (let round = 0; round < rounds; round++)
    results.push(await runRound(title, contestants, scenarios, round))
  const isOurs = contestants.map((contestant) => contestant instanceof Dragoman)
  const rows = Object.keys(results[0]?.[0] ?? {}).map((name) => {
    const medians = contestants.map((_, at) => median(results.map((round) => round[at]?.[name] ?? 0)))
    const [own = 0, ...undrafted] = medians.filter((_, at) => isOurs[at])
    const baselines = [Math.min(...medians.filter((_, at) => !isOurs[at])), ...undrafted]
    return [name, ...medians.map(figure), ...baselines.map((ms) => `${(ms / own).toFixed(2)}×`)]
  })
  const ratios = ["against the fastest peer", "against draft = false"].slice(0, isOurs.filter(Boolean).length)
  const head = ["ms", ...contestants.map(({ name }) => name), ...ratios]
  printTable(`${title}, median of ${rounds}`, head, rows)
}

const removeScratch = makeScratch()
const scratch = scratchFolder()
try {
  const other = await randomModel(join(scratch, "other.gguf"), { context: 8192, letters: true })
  const hybrid = await randomModel(join(scratch, "hybrid.gguf"), {
    architecture: "lfm2",
    width: 512,
    layers: 8,
    letters: true,
    context: 8192,
  })
  const peer = (flags["llama-server"] && resolve(flags["llama-server"])) ?? nativeLlamaServer()
  const threads = Number(flags.threads)
  const servers = (setup: Setup): Contestant[] => [
    new Dragoman(setup),
    new LlamaServer(setup, peer),
    ...(flags.also.includes("ollama") ? [new Ollama(setup)] : []),
  ]
  const warm = (main: string): Contestant[] => servers({ models: { main, other }, threads, context: 8192 })
  // All these hold four contexts at the same time, so the contexts are small.
  const busy: Setup = {
    models: { main: resolve(flags.model) },
    threads,
    context: Number(flags.tokens) + 1048,
  }
  const all = [
    ...servers(busy),
    new LlamaServer(busy, peer, "ngram-mod"),
    new Dragoman(busy, false),
    ...(flags.also.includes("bare-loop") ? [new BareLoop(busy)] : []),
  ]
  console.log(`${cpus()[0]?.model}, ${flags.threads} threads, Node ${process.version}`)
  for (const contestant of all) console.log(`${contestant.name}: ${contestant.build()}`)
  const [warmTokens, warmRounds] = [Number(flags["warm-tokens"]), Number(flags["warm-rounds"])]
  const subAgents = Number(flags["sub-agents"])
  await compare(
    "throughput",
    all,
    throughput(Number(flags.tokens) * CHARACTERS_PER_TOKEN, flags.row),
    Number(flags.rounds),
  )
  await compare(
    "warm starts, plain model",
    warm(resolve(flags["warm-model"])),
    [warmStarts(warmTokens * CHARACTERS_PER_TOKEN, subAgents)],
    warmRounds,
  )
  // Its vocabulary is bytes, so a character is a token.
  await compare("warm starts, hybrid model", warm(hybrid), [warmStarts(warmTokens, subAgents)], warmRounds)
} finally {
  removeScratch()
}
