import { join, resolve } from "node:path"
import { parseArgs } from "node:util"
import { CLI, NATIVE_SERVER, PEERS } from "../../test/support/processes.js"
import { smolLm } from "../peers.js"
import { SHAPES, type ShapeName } from "./stand-in/shapes.js"

/** `stand-ins` only writes the models. `throughput` and `warm` run on trained ones. */
const PARTS = ["stand-ins", "race", "agentperf", "throughput", "warm"] as const
export type Part = (typeof PARTS)[number]

const FLAGS = {
  /** Some of `PARTS`, or `all`. */
  only: { type: "string", multiple: true, default: ["race"] },
  /** The start of a row's name, such as `prose`. */
  row: { type: "string", multiple: true, default: [""] },
  rounds: { type: "string", default: "3" },
  threads: { type: "string" },
  dragoman: { type: "string", default: CLI },
  "llama-server": { type: "string", default: NATIVE_SERVER },
  /** The name of an environment variable to pass to the servers, beside those that GPU libraries read. */
  env: { type: "string", multiple: true, default: [] },

  // For the parts that run on stand-ins.
  /** `cpu` or `gpu`, if not what llama-server finds. It chooses defaults and flags, and moves no model. */
  device: { type: "string" },
  shape: { type: "string", multiple: true, default: [] },
  "draft-misses": { type: "string", default: "0.2" },
  vocabulary: { type: "string", default: join(PEERS, "ggml-vocab-qwen35.gguf") },
  models: { type: "string", default: join(PEERS, "stand-ins") },
  /** See race/contestants.ts. */
  contestant: { type: "string", multiple: true, default: [] },
  /** Multiplies the length of every prompt and answer in the race. */
  scale: { type: "string" },
  /** The seconds that one request may take. */
  timeout: { type: "string", default: "600" },
  /** A file to which each measurement is appended, as a line of JSON. */
  results: { type: "string" },
  /** A file to which the servers' output is appended. */
  log: { type: "string" },

  // For AgentPerf.
  agentperf: { type: "string", default: join(PEERS, "agentperf") },
  python: { type: "string", default: join(PEERS, "python/bin/python") },
  /** The start of a recorded task's name, such as `django`. */
  task: { type: "string", multiple: true, default: [""] },
  /** How many turns of each task are replayed. The longest has 40. */
  turns: { type: "string", default: "40" },

  // For the trained models.
  /** Another build's `dist/src/cli/main.js`, which then takes its turns too. */
  baseline: { type: "string" },
  model: { type: "string", default: smolLm("1.7B") },
  "warm-model": { type: "string", default: smolLm("135M") },
  /** `ollama`, which comes from `scripts/fetch-peers ollama`. */
  also: { type: "string", multiple: true, default: [] },
  tokens: { type: "string", default: "1000" },
  "warm-tokens": { type: "string", default: "7000" },
  "warm-rounds": { type: "string", default: "1" },
  "sub-agents": { type: "string", default: "4" },
} satisfies NonNullable<Parameters<typeof parseArgs>[0]>["options"]

/** A flag may be repeated, or hold a list with commas. */
const listOf = (values: string[]): string[] => values.flatMap((value) => value.split(","))

function choicesOf<T extends string>(flag: string, values: string[], choices: readonly T[]): T[] {
  return listOf(values).map((value) => {
    const choice = choices.find((known) => known === value)
    if (!choice) throw new Error(`--${flag} takes ${choices.join(", ")}, and not ${value}`)
    return choice
  })
}

function numberOf(flag: string, text: string, most = Number.POSITIVE_INFINITY): number {
  const value = Number(text)
  if (!(value >= 0 && value <= most)) throw new Error(`--${flag} cannot be ${text}`)
  return value
}

export type Options = ReturnType<typeof readOptions>

export function readOptions() {
  const { values: flags } = parseArgs({ options: FLAGS })
  const passed = listOf(flags.env)
  const env = Object.entries(process.env).filter(([name]) => passed.includes(name))
  return {
    parts: flags.only.includes("all") ? PARTS : choicesOf("only", flags.only, PARTS),
    // Some names of the throughput rows hold a comma and a space.
    rows: flags.row.flatMap((row) => row.split(/,(?! )/)),
    rounds: numberOf("rounds", flags.rounds),
    threads: flags.threads ? numberOf("threads", flags.threads) : undefined,
    dragoman: resolve(flags.dragoman),
    llamaServer: resolve(flags["llama-server"]),
    env: Object.fromEntries(env) as Record<string, string>,
    device: flags.device ? choicesOf("device", [flags.device], ["cpu", "gpu"])[0] : undefined,
    shapes: choicesOf("shape", flags.shape, Object.keys(SHAPES) as ShapeName[]),
    draftMisses: numberOf("draft-misses", flags["draft-misses"], 1),
    vocabulary: flags.vocabulary,
    models: resolve(flags.models),
    contestants: flags.contestant,
    scale: flags.scale ? numberOf("scale", flags.scale) : undefined,
    timeoutSeconds: numberOf("timeout", flags.timeout),
    results: flags.results,
    log: flags.log,
    agentperf: resolve(flags.agentperf),
    python: flags.python,
    tasks: listOf(flags.task),
    turns: numberOf("turns", flags.turns),
    baseline: flags.baseline && resolve(flags.baseline),
    model: resolve(flags.model),
    warmModel: resolve(flags["warm-model"]),
    ollama: choicesOf("also", flags.also, ["ollama"]).length > 0,
    tokens: numberOf("tokens", flags.tokens),
    warmTokens: numberOf("warm-tokens", flags["warm-tokens"]),
    warmRounds: numberOf("warm-rounds", flags["warm-rounds"]),
    subAgents: numberOf("sub-agents", flags["sub-agents"]),
  }
}
