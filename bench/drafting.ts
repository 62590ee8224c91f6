import { readFileSync } from "node:fs"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { decode, encode as encodePlain } from "gpt-tokenizer/encoding/cl100k_base"
import type { JsonObject } from "../adapters/util/json.js"
import { Drafter } from "../src/engine/drafting/drafter.js"
import { outlineOf } from "../src/engine/drafting/outline.js"
import { type TemplateCall, writeCalls } from "../src/engine/prompt/write-calls.js"
import { CALL_FORMATS, type CallFormat } from "../src/output/formats.js"
import { figure, median, printTable } from "./figures.js"

// Replays the assistant's turns of a recorded coding conversation as if a model wrote them, and counts the steps
// that drafting would need. No model runs. The drafter was tuned on the even turns, so this reports the odd ones,
// unless it is given `--tuning`.

const { values: flags } = parseArgs({
  options: { tuning: { type: "boolean" }, window: { type: "string", default: "128000" } },
})
/** A prompt is cut to its last so many characters. */
const WINDOW = Number(flags.window)
const CAPS = [3, 7, 15, 31, 63]
const LONGEST = Math.max(...CAPS)
/** What a step of this many tokens costs, in steps of one. */
const MACHINES: Record<string, (size: number) => number> = {
  "GPU-like": (size) => 1 + (size - 1) / 40,
  "CPU-like": (size) => 1 + (size - 1) / 4,
}

/** Each of these is one token, as in Qwen's vocabulary, which extends cl100k. Their ids are negative. */
const MARKERS = ["<tool_call>", "</tool_call>", "<|im_start|>", "<|im_end|>"]
const MARKER = /(<\/?tool_call>|<\|im_(?:start|end)\|>)/

type Part = { type: "text"; text: string } | ({ type: "toolCall" } & TemplateCall) | { type: "thinking" }

interface Message {
  role: "user" | "assistant" | "toolResult"
  toolName?: string
  content: Part[]
}

interface Token {
  id: number
  text: string
  underGrammar: boolean
}

interface Turn {
  prompt: string
  outline: string
  answer: Token[]
}

function encode(text: string): number[] {
  return text
    .split(MARKER)
    .flatMap((piece, at) =>
      at % 2 ? [~MARKERS.indexOf(piece)] : encodePlain(piece, { disallowedSpecial: new Set() }),
    )
}

function tokensOf(text: string, underGrammar: boolean): Token[] {
  return encode(text).map((id) => ({ id, text: MARKERS[~id] ?? decode([id]), underGrammar }))
}

function readMessages(): Message[] {
  const corpus = process.env.DRAGOMAN_CORPUS
  if (!corpus) throw new Error("Set DRAGOMAN_CORPUS to a folder that holds conversations/pi-large.jsonl")
  return readFileSync(join(corpus, "conversations/pi-large.jsonl"), "utf8")
    .trim()
    .split("\n")
    .flatMap((line) => (JSON.parse(line) as { message?: Message }).message ?? [])
}

const callsOf = ({ content }: Message): TemplateCall[] => content.filter((part) => part.type === "toolCall")
const textOf = ({ content }: Message): string =>
  content.map((part) => (part.type === "text" ? part.text : "")).join("")

/** The recording has no schemas, so each tool gets that of its first call. */
function toolsOf(messages: Message[]): Map<string, JsonObject> {
  const tools = new Map<string, JsonObject>()
  for (const { name, arguments: values } of messages.flatMap(callsOf)) {
    const properties = Object.entries(values).map(([key, value]) => [key, { type: typeof value }])
    if (!tools.has(name)) tools.set(name, { properties: Object.fromEntries(properties) })
  }
  return tools
}

function withLineNumbers(file: string): string {
  return file
    .split("\n")
    .map((line, at) => `${String(at + 1).padStart(6)}\t${line}`)
    .join("\n")
}

function turnsOf(messages: Message[], format: CallFormat, showFile = (file: string) => file): Turn[] {
  const outline = outlineOf({ formats: [format], tools: toolsOf(messages) }, undefined)
  const turns: Turn[] = []
  let history = ""
  for (const message of messages) {
    const text = message.toolName === "read" ? showFile(textOf(message)) : textOf(message)
    if (message.role !== "assistant") {
      const shown = message.role === "user" ? text : `<tool_response>\n${text}\n</tool_response>`
      history += `<|im_start|>user\n${shown}<|im_end|>\n`
      continue
    }
    const calls = writeCalls(callsOf(message), format)
    if (!text && !calls) continue
    const prose = text && calls ? `${text}\n\n` : text
    history += "<|im_start|>assistant\n"
    const answer = [...tokensOf(prose, false), ...tokensOf(`${calls}<|im_end|>`, calls !== "")]
    turns.push({ prompt: history.slice(-WINDOW), outline, answer })
    history += `${prose}${calls}<|im_end|>\n`
  }
  return turns.filter((_, at) => at % 2 === (flags.tuning ? 0 : 1))
}

/** One step: what the drafter promised for the tokens that it drafted, and how many of them were right. */
interface Step {
  chances: number[]
  drafted: number
  accepted: number
}

/** Its times are in milliseconds. `drafting` includes `encoding`, and the indexes that a call first needs. */
class Replay {
  readonly steps: Step[] = []
  readonly setUpTimes: number[] = []
  tokens = 0
  observing = 0
  drafting = 0
  encoding = 0

  constructor(
    turns: Turn[],
    private readonly chooseLength: (chances: number[]) => number,
  ) {
    for (const turn of turns) this.#write(turn)
  }

  #write({ prompt, outline, answer }: Turn): void {
    const began = performance.now()
    const drafter = new Drafter({ prompt, outline: () => outline }, (text) => this.#encode(text), 1e6)
    drafter.chances(LONGEST)
    this.setUpTimes.push(performance.now() - began)
    for (let at = 0; at < answer.length; ) {
      const stepBegan = performance.now()
      // The first token comes from the prompt's own pass.
      const chances = at > 0 ? drafter.chances(LONGEST) : []
      const length = this.chooseLength(chances)
      const draft = length > 0 ? drafter.draft(length) : []
      this.drafting += performance.now() - stepBegan
      let accepted = 0
      while (accepted < draft.length && draft[accepted] === answer[at + accepted]?.id) accepted++
      const written = answer.slice(at, at + accepted + 1)
      const observingBegan = performance.now()
      for (const { id, text, underGrammar } of written) drafter.observe(id, text, underGrammar)
      this.observing += performance.now() - observingBegan
      // What is drafted past the end of the answer has a cost, but is neither right nor wrong.
      const judged = chances.slice(0, Math.min(length, answer.length - at))
      this.steps.push({ chances: judged, drafted: draft.length, accepted })
      at += written.length
    }
    this.tokens += answer.length
  }

  #encode(text: string): number[] {
    const began = performance.now()
    const tokens = encode(text)
    this.encoding += performance.now() - began
    return tokens
  }
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0)

function quickestLength(chances: number[], cost: (size: number) => number): number {
  let best = { length: 0, speed: 1 }
  let tokens = 1
  for (const [at, chance] of chances.entries()) {
    tokens += chance
    const speed = tokens / cost(at + 2)
    if (speed > best.speed) best = { length: at + 1, speed }
  }
  return best.length
}

function speedUp(turns: Turn[], cost: (size: number) => number): number {
  const { tokens, steps } = new Replay(turns, (chances) => quickestLength(chances, cost))
  return tokens / sum(steps.map(({ drafted }) => cost(1 + drafted)))
}

/** For each fifth of the range of chances, the mean that was promised and the share that came true. */
function calibration({ steps }: Replay): string[] {
  const promises = steps.flatMap(({ chances, accepted }) =>
    chances.map((chance, at) => ({ chance, kept: Number(at < accepted) })),
  )
  return [0, 1, 2, 3, 4].map((fifth) => {
    const within = promises.filter(({ chance }) => Math.min(4, Math.floor(chance * 5)) === fifth)
    const mean = (key: "chance" | "kept") => (sum(within.map((each) => each[key])) / within.length).toFixed(2)
    return `${mean("chance")}, ${mean("kept")}`
  })
}

function times({ setUpTimes, observing, drafting, encoding, tokens, steps }: Replay): string[] {
  const eachStep = [drafting - encoding, encoding].map((time) => (1000 * time) / steps.length)
  return [median(setUpTimes), (1000 * observing) / tokens, ...eachStep].map(figure)
}

const messages = readMessages()
const results = Object.entries({
  "Qwen3.5's tags": turnsOf(messages, CALL_FORMATS["qwen3-coder"]),
  JSON: turnsOf(messages, CALL_FORMATS.hermes),
  "tags, numbered lines": turnsOf(messages, CALL_FORMATS["qwen3-coder"], withLineNumbers),
}).map(([name, turns]) => {
  const replays = CAPS.map((cap) => new Replay(turns, ({ length }) => Math.min(cap, length)))
  const speedUps = Object.values(MACHINES).map((cost) => speedUp(turns, cost))
  const typical = replays[CAPS.indexOf(15)] as Replay
  const perStep = replays.map(({ tokens, steps }) => tokens / steps.length)
  return {
    gains: [name, ...[typical.tokens, ...perStep, ...speedUps].map(figure)],
    calibration: [name, ...calibration(typical)],
    times: [name, ...times(typical)],
  }
})

printTable(
  "Tokens a step at each cap, and the speed-up with lengths chosen from the chances",
  ["Calls", "Tokens", ...CAPS.map(String), ...Object.keys(MACHINES)],
  results.map((result) => result.gains),
)
printTable(
  "Chances promised, and come true, at a cap of 15",
  ["Calls", "to 0.2", "to 0.4", "to 0.6", "to 0.8", "to 1"],
  results.map((result) => result.calibration),
)
printTable(
  "The drafter's own time, at a cap of 15",
  ["Calls", "ms to set up", "µs a token", "µs a step", "the tokenizer's µs a step"],
  results.map((result) => result.times),
)
