import { responseFormat } from "../client.js"
import type { Message, Timed } from "../contestant.js"
import type { Random } from "../random.js"
import { msPerToken, user } from "../scenarios.js"
import { CHAINS, type Vocabulary } from "../stand-in/vocabulary.js"
import type { Unit } from "./scoreboard.js"

/** What one measurement works with. */
export interface Trial {
  round: number
  scale: number
  vocabulary: Vocabulary
  /** Differs for each row and round, so that no cache has seen the text, and is the same for each contestant. */
  random: Random
  chat(messages: Message[], fields: object): Promise<Timed>
  restart(): Promise<void>
}

type Measure = (trial: Trial) => Promise<number>

export interface Row {
  name: string
  unit: Unit
  /** A long row has fewer rounds than are asked for. */
  mostRounds?: number
  measure: Measure
}

const TEXT_SCHEMA = {
  type: "object",
  properties: { text: { type: "string" } },
  required: ["text"],
  additionalProperties: false,
}
const TOOLS = ["read", "write", "search", "run"].map((name) => ({
  type: "function",
  function: { name, description: `Lets you ${name}.`, parameters: TEXT_SCHEMA },
}))
/** Breaks the tie among the chains' first words, and is too small to outdo a word's likeliest successor. */
const CHAIN_BIAS = 1
/** Two rows share the chains, and none is recited twice: llama-server would draft it from its earlier answer. */
const COPY_ROUNDS = CHAINS / 2

const JSON_TRIES = 12

const scaled = ({ scale }: Trial, tokens: number): number => Math.max(2, Math.ceil(tokens * scale))
const tokensPerSecond = (answers: Timed[]): number => 1000 / msPerToken(answers)

function randomText(trial: Trial, tokens: number): string {
  const { random, vocabulary } = trial
  return Array.from({ length: scaled(trial, tokens) }, () => random.pick(vocabulary.words).text).join(" ")
}

function systemPrompt(trial: Trial, tokens: number): Message {
  return { role: "system", content: randomText(trial, tokens) }
}

function prose(streams: number): Measure {
  return async (trial) => {
    const prompts = Array.from({ length: streams }, () => user(`Write about ${randomText(trial, 30)}`))
    const asked = prompts.map((prompt) => trial.chat([prompt], { max_tokens: scaled(trial, 200) }))
    return tokensPerSecond(await Promise.all(asked))
  }
}

/**
 * The time includes the short prompt, because llama-server sends nothing for the tokens that it writes before the JSON.
 * A stand-in may close the string at once, and such an answer times only its opening. So it is asked again.
 */
async function json(trial: Trial): Promise<number> {
  const fields = { max_tokens: scaled(trial, 200), response_format: responseFormat(TEXT_SCHEMA) }
  for (let tries = 0; tries < JSON_TRIES; tries++) {
    const answer = await trial.chat([user(`Write about ${randomText(trial, 30)}`)], fields)
    if (answer.tokens >= fields.max_tokens) return (1000 * answer.tokens) / answer.lastMs
  }
  throw new Error(`${JSON_TRIES} answers in a row ended early`)
}

/** An edit of a file: the prompt holds the answer, except for one word in every `period`. */
function copy(period: number, firstChain: number): Measure {
  return async (trial) => {
    const chain = trial.vocabulary.chain(firstChain + trial.round).slice(0, scaled(trial, 500))
    const file = chain.map(({ text }, at) => ((at + 1) % period === 0 ? "changed" : text))
    const answer = await trial.chat([user(`Correct this: ${file.join(" ")}`)], {
      temperature: 0,
      logit_bias: { [String(chain[0]?.token)]: CHAIN_BIAS },
      max_tokens: chain.length,
    })
    if (answer.text.trim() !== chain.map(({ text }) => text).join(" "))
      throw new Error(`The answer is not the chain: ${answer.text.slice(0, 200)}`)
    return tokensPerSecond([answer])
  }
}

async function firstTokenMs(trial: Trial, system: Message): Promise<number> {
  return (await trial.chat([system, user(randomText(trial, 20))], { max_tokens: 2 })).firstMs
}

async function afterRestart(trial: Trial): Promise<number> {
  const system = systemPrompt(trial, 16_000)
  await firstTokenMs(trial, system)
  await trial.restart()
  return firstTokenMs(trial, system)
}

/** The seconds until all the agents are done. They share a system prompt, and each turn reads much and writes little. */
function agents(count: number, systemTokens: number, turns: number): Measure {
  return async (trial) => {
    const system = systemPrompt(trial, systemTokens)
    const scripts = Array.from({ length: count }, () =>
      Array.from({ length: turns }, () => randomText(trial, 800)),
    )
    async function converse(script: string[]): Promise<void> {
      const messages = [system]
      for (const text of script) {
        messages.push(user(text))
        const answer = await trial.chat(messages, { tools: TOOLS, max_tokens: scaled(trial, 80) })
        messages.push({ role: "assistant", content: answer.text })
      }
    }
    const began = performance.now()
    await Promise.all(scripts.map(converse))
    return (performance.now() - began) / 1000
  }
}

export const ROWS: Row[] = [
  { name: "prose-1", unit: "tokens/s", measure: prose(1) },
  { name: "prose-4", unit: "tokens/s", measure: prose(4) },
  { name: "prose-8", unit: "tokens/s", mostRounds: 1, measure: prose(8) },
  { name: "json", unit: "tokens/s", measure: json },
  { name: "copy-60", unit: "tokens/s", mostRounds: COPY_ROUNDS, measure: copy(60, 0) },
  { name: "copy-12", unit: "tokens/s", mostRounds: COPY_ROUNDS, measure: copy(12, COPY_ROUNDS) },
  {
    name: "prefill",
    unit: "ms",
    mostRounds: 2,
    measure: (trial) => firstTokenMs(trial, systemPrompt(trial, 8000)),
  },
  { name: "agent", unit: "s", mostRounds: 1, measure: agents(1, 16_000, 10) },
  { name: "sub-agents", unit: "s", mostRounds: 1, measure: agents(6, 8000, 4) },
  { name: "restart", unit: "ms", mostRounds: 1, measure: afterRestart },
]
