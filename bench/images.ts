import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { drawing, showing } from "../test/support/pictures.js"
import { CLI, freePort, PEERS, Program } from "../test/support/processes.js"
import { PULLED_SERVER, withPulledLibraries } from "../test/support/pulled.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { figure, median, printTable } from "./figures.js"

// The time to a first token about an image, beside llama-server on the same libraries.

const FOLDER = join(PEERS, "home/models/HuggingFaceTB/SmolVLM-256M-Instruct")
const MODEL = join(FOLDER, "SmolVLM-256M-Instruct-Q8_0.gguf")
const PROJECTOR = join(FOLDER, "mmproj-SmolVLM-256M-Instruct-Q8_0.gguf")
/** One for each round, so that no round finds its pictures in a cache. */
const SUBJECTS = ["red circle", "blue square", "green triangle"]
const ROWS = {
  small: "a new picture of 800 × 200",
  large: "a new picture of 3,000 × 2,000",
  followUp: "a second question about the large one",
  restart: "a third, after a restart",
}

type Times = Record<keyof typeof ROWS, number>
type Start = (port: string) => Program

const removeScratch = makeScratch()
const home = withPulledLibraries()
writeFileSync(join(home, "dragoman.toml"), `[models.m]\ngguf = '${MODEL}'\nmmproj = '${PROJECTOR}'`)
const startDragoman: Start = (port) =>
  new Program(process.execPath, [CLI, "serve", "--port", port], { DRAGOMAN_HOME: home })
const startLlamaServer: Start = (port) =>
  new Program(PULLED_SERVER, ["--model", MODEL, "--mmproj", PROJECTOR, "--port", port])

async function timeRound(start: Start, subject: string): Promise<Times> {
  const port = String(await freePort())
  async function started(): Promise<Program> {
    const program = start(port)
    await program.answering(`http://127.0.0.1:${port}/health`)
    return program
  }
  async function time(messages: object[]): Promise<number> {
    const body = JSON.stringify({ model: "m", messages, max_tokens: 1 })
    const before = performance.now()
    const reply = await fetch(`http://127.0.0.1:${port}/v1/chat/completions`, { method: "POST", body })
    const text = await reply.text()
    if (!reply.ok) throw new Error(text)
    return performance.now() - before
  }
  const about = (width: number, height: number): object[] =>
    showing("openai-chat", drawing(subject, width, height), "Describe this image.")
  const turn = (question: string): object[] => [
    { role: "assistant", content: "A shape." },
    { role: "user", content: question },
  ]
  const opening = about(3000, 2000)
  const second = [...opening, ...turn("What colour is it?")]
  const first = await started()
  const times = {
    small: await time(about(800, 200)),
    large: await time(opening),
    followUp: await time(second),
  }
  await first.stop()
  const again = await started()
  const restart = await time([...second, ...turn("Where is it?")])
  await again.stop()
  return { ...times, restart }
}

const rounds: { ours: Times; theirs: Times }[] = []
for (const subject of SUBJECTS)
  rounds.push({
    ours: await timeRound(startDragoman, subject),
    theirs: await timeRound(startLlamaServer, subject),
  })
removeScratch()

const rows = (Object.keys(ROWS) as (keyof Times)[]).map((row) => [
  ROWS[row],
  figure(median(rounds.map(({ ours }) => ours[row]))),
  figure(median(rounds.map(({ theirs }) => theirs[row]))),
  `${figure(median(rounds.map(({ ours, theirs }) => theirs[row] / ours[row])))}×`,
])
printTable("The first token, as medians", ["ms", "Dragoman", "llama-server", "ratio"], rows)
