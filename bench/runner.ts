import { availableParallelism, cpus } from "node:os"
import { parseArgs } from "node:util"
import { setup as makeScratch } from "../test/support/scratch.js"
import type { Contestant } from "./engine/contestant.js"
import { CHARACTERS_PER_TOKEN, essay, msPerToken, rules, user } from "./engine/scenarios.js"
import { Dragoman, LlamaServer } from "./engine/servers.js"
import { figure, median, printTable } from "./figures.js"
import { nativeLlamaServer, smolLm } from "./peers.js"

// Dragoman with llama-server as its runner, against that same llama-server alone.

const ANSWER_TOKENS = 96

const { values: flags } = parseArgs({
  options: {
    model: { type: "string", default: smolLm("135M") },
    "llama-server": { type: "string" },
    threads: { type: "string", default: String(availableParallelism()) },
    rounds: { type: "string", default: "21" },
    restarts: { type: "string", default: "3" },
    /** Leaves Dragoman's drafting on. Without this neither side drafts, so both do the same work for a token. */
    draft: { type: "boolean", default: false },
    tokens: { type: "string", default: "2000" },
  },
})

const program = flags["llama-server"] ?? nativeLlamaServer()
const setup = {
  models: { main: flags.model },
  threads: Number(flags.threads),
  context: Number(flags.tokens) + 1048,
  settings: `engine = "llama-server"\nserver_path = '${program}'`,
}
const removeScratch = makeScratch()
const [ours, bare] = [new Dragoman(setup, flags.draft), new LlamaServer(setup, program)]

/** The ratio is the median of the rounds' own ratios, since a machine's speed drifts between rounds. */
async function compare(
  name: string,
  rounds: number,
  measure: (contestant: Contestant, round: number) => Promise<number>,
): Promise<string[][]> {
  const pairs: [ours: number, bare: number][] = []
  for (let round = 0; round < rounds; round++) {
    const oursFirst = round % 2 === 0
    const first = await measure(oursFirst ? ours : bare, round)
    const second = await measure(oursFirst ? bare : ours, round)
    pairs.push(oursFirst ? [first, second] : [second, first])
  }
  if (rounds === 0) return []
  const ratios = pairs.map(([own, theirs]) => theirs / own)
  const times = [pairs.map(([own]) => own), pairs.map(([, theirs]) => theirs)].map(median)
  const range = `${figure(Math.min(...ratios))}–${figure(Math.max(...ratios))}`
  return [[name, ...times.map(figure), `${figure(median(ratios))}×`, range, String(rounds)]]
}

async function decode(contestant: Contestant, round: number): Promise<number> {
  return msPerToken([await contestant.ask("main", essay(`${round}.`, "the sea"), ANSWER_TOKENS)])
}

const system = rules("", Number(flags.tokens) * CHARACTERS_PER_TOKEN)

async function firstTokenAfterRestart(contestant: Contestant, round: number): Promise<number> {
  await contestant.stop()
  await contestant.start()
  return (await contestant.ask("main", [system, user(`${round}. What do you do first?`)], 1)).firstMs
}

try {
  console.log(`${cpus()[0]?.model}, ${flags.threads} threads, llama-server ${bare.build()}`)
  for (const contestant of [ours, bare]) await contestant.start()
  const decoding = await compare("one stream, a token", Number(flags.rounds), decode)
  // The bare server keeps nothing across a restart, so it has no use for an earlier conversation.
  if (Number(flags.restarts) > 0) await ours.ask("main", [system, user("Hello")], 1)
  const restarts = await compare(
    "first token after a restart",
    Number(flags.restarts),
    firstTokenAfterRestart,
  )
  const head = ["ms", "Dragoman", "llama-server", "ratio", "range of ratios", "rounds"]
  printTable("llama-server as a runner", head, [...decoding, ...restarts])
} finally {
  for (const contestant of [ours, bare]) await contestant.stop()
  removeScratch()
}
