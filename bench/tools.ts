import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs"
import { availableParallelism } from "node:os"
import { join, resolve } from "node:path"
import { parseArgs } from "node:util"
import pLimit from "p-limit"
import { freePort } from "../test/support/processes.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { printTable } from "./figures.js"
import { nativeLlamaServer, smolLm } from "./peers.js"
import { CATEGORIES, type Case, FOLDER, sample } from "./tools/cases.js"
import { type Answer, CONTESTANTS, type Contestant, fingerprintOf } from "./tools/contestants.js"
import { isRight } from "./tools/score.js"

// How often a small model's tool calls are right. docs/benchmarks.md has the method and the figures.

const PROGRESS_EVERY = 20

const { values: flags } = parseArgs({
  options: {
    model: { type: "string", default: smolLm("1.7B") },
    "llama-server": { type: "string" },
    threads: { type: "string", default: String(availableParallelism()) },
    /** How many cases are asked at once. A GPU is several times quicker with 8. */
    parallel: { type: "string", default: "1" },
    only: { type: "string", multiple: true, default: Object.keys(CONTESTANTS) },
    minutes: { type: "string", default: "Infinity" },
    tuning: { type: "boolean", default: false },
  },
})

const needsPeer = flags.only.some((key) => key !== "dragoman")
const llamaServer =
  (flags["llama-server"] && resolve(flags["llama-server"])) ?? (needsPeer ? nativeLlamaServer() : "")
const setup = {
  model: resolve(flags.model),
  llamaServer,
  threads: Number(flags.threads),
  parallel: Number(flags.parallel),
}
const deadline = Date.now() + Number(flags.minutes) * 60_000
const cases = sample(flags.tuning)

function readAnswers(path: string): Map<string, Answer> {
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : []
  return new Map(lines.map((line) => JSON.parse(line)))
}

/** A contestant's answers, by case. Each is saved at once, so that a run that stops can go on later. */
async function answersOf(key: string, contestant: Contestant): Promise<Map<string, Answer>> {
  const path = join(FOLDER, "answers", `${key}-${fingerprintOf(contestant, setup)}.jsonl`)
  const saved = readAnswers(path)
  const missing = cases.filter(({ id }) => !saved.has(id))
  if (missing.length === 0 || Date.now() >= deadline) return saved
  console.log(`${contestant.name}: ${missing.length} cases to go; answers are saved in ${path}`)
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  const program = contestant.launch(setup, port)
  try {
    await program.answering(`${url}/health`)
    await pLimit(setup.parallel).map(missing, async (question) => {
      if (Date.now() >= deadline) return
      const answer = await contestant.ask(url, question)
      appendFileSync(path, `${JSON.stringify([question.id, answer])}\n`)
      saved.set(question.id, answer)
      if (saved.size % PROGRESS_EVERY === 0) console.log(`${contestant.name}: ${score(cases, saved)}`)
    })
  } finally {
    await program.stop()
  }
  return saved
}

function score(among: Case[], answers: Map<string, Answer>): string {
  const marks = among.flatMap(({ id, expected }) => {
    const answer = answers.get(id)
    return answer ? [isRight(answer.calls, expected)] : []
  })
  if (marks.length === 0) return "not run"
  const right = marks.filter(Boolean).length
  const unfinished = marks.length < among.length ? ", unfinished" : ""
  return `${right} of ${marks.length} (${Math.round((100 * right) / marks.length)}%)${unfinished}`
}

const removeScratch = makeScratch()
try {
  mkdirSync(join(FOLDER, "answers"), { recursive: true })
  const groups = Object.keys(CATEGORIES).map((name) => cases.filter(({ category }) => category === name))
  const rows: string[][] = []
  for (const [key, contestant] of Object.entries(CONTESTANTS)) {
    if (!flags.only.includes(key)) continue
    const answers = await answersOf(key, contestant)
    const scores = [cases, ...groups].map((group) => score(group, answers))
    console.log(`${contestant.name}: ${scores.join("; ")}`)
    rows.push([contestant.name, ...scores])
  }
  const title = `Right answers in the ${flags.tuning ? "tuning" : "reported"} sample`
  printTable(title, ["", "all", ...Object.values(CATEGORIES)], rows)
} finally {
  removeScratch()
}
