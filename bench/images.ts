import { join } from "node:path"
import { drawing, showing } from "../test/support/pictures.js"
import { PEERS } from "../test/support/processes.js"
import { PULLED_SERVER, withPulledLibraries } from "../test/support/pulled.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { streamChat } from "./engine/client.js"
import { Dragoman, LlamaServer, type Server } from "./engine/servers.js"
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

const removeScratch = makeScratch()
const setup = { models: { m: MODEL }, settings: `mmproj = '${PROJECTOR}'`, home: withPulledLibraries() }
const dragoman = new Dragoman(setup)
const llamaServer = new LlamaServer(setup, PULLED_SERVER, {
  name: "llama-server",
  flags: ["--mmproj", PROJECTOR],
  hugePages: false,
})

async function timeRound(server: Server, subject: string): Promise<Times> {
  const time = async (messages: object[]): Promise<number> =>
    (await streamChat(server.url, { model: "m", messages, max_tokens: 1 })).firstMs
  const about = (width: number, height: number): object[] =>
    showing("openai-chat", drawing(subject, width, height), "Describe this image.")
  const turn = (question: string): object[] => [
    { role: "assistant", content: "A shape." },
    { role: "user", content: question },
  ]
  const opening = about(3000, 2000)
  const second = [...opening, ...turn("What colour is it?")]
  await server.start()
  const times = {
    small: await time(about(800, 200)),
    large: await time(opening),
    followUp: await time(second),
  }
  await server.stop()
  await server.start()
  const restart = await time([...second, ...turn("Where is it?")])
  await server.stop()
  return { ...times, restart }
}

const rounds: { ours: Times; theirs: Times }[] = []
for (const subject of SUBJECTS)
  rounds.push({
    ours: await timeRound(dragoman, subject),
    theirs: await timeRound(llamaServer, subject),
  })
removeScratch()

const rows = (Object.keys(ROWS) as (keyof Times)[]).map((row) => [
  ROWS[row],
  figure(median(rounds.map(({ ours }) => ours[row]))),
  figure(median(rounds.map(({ theirs }) => theirs[row]))),
  `${figure(median(rounds.map(({ ours, theirs }) => theirs[row] / ours[row])))}×`,
])
printTable("The first token, as medians", ["ms", "Dragoman", "llama-server", "ratio"], rows)
