import { setTimeout as sleep } from "node:timers/promises"
import type { Contestant, Message, Schema, Timed } from "./contestant.js"
import { COPY_TOKENS, EDIT_SCHEMA, editCall, isCopy, rewrite } from "./edits.js"

/** Each figure is a time in milliseconds, so less is better. */
export type Figures = Record<string, number>

/** `salt` starts each prompt, so that no cache has seen it. It is the same for every contestant in a round. */
export type Scenario = (contestant: Contestant, model: string, salt: string) => Promise<Figures>

/** Long enough for Dragoman's idle work, so that none of it lands in the next measurement. */
export const SETTLE_MS = 3000

/** In the prompt that `rules` writes, with SmolLM2's vocabulary. */
export const CHARACTERS_PER_TOKEN = 3.7

const ANSWER_TOKENS = 64
const TOPICS = ["a lighthouse keeper", "the history of bread", "how rivers form", "a journey to the moon"]

/** A system prompt of numbered rules. */
export function rules(salt: string, characters: number): Message {
  const subjects = ["file", "test", "function", "branch", "module", "command", "message"]
  let content = `${salt} You are a careful coding assistant.\n`
  for (let n = 1; content.length < characters; n++) {
    content += `Rule ${n}: before you change a ${subjects[n % 7]}, read the ${subjects[(n * 3 + 1) % 7]} that it depends on, and say what you found.\n`
  }
  return { role: "system", content }
}

export const user = (content: string): Message => ({ role: "user", content })

function essay(salt: string, topic: string): Message[] {
  return [
    { role: "system", content: `${salt} You write at length.` },
    user(`Write a very long essay about ${topic}.`),
  ]
}

/** From the first token of any of the answers to the last of all. */
export function msPerToken(answers: Timed[]): number {
  const ms =
    Math.max(...answers.map(({ lastMs }) => lastMs)) - Math.min(...answers.map(({ firstMs }) => firstMs))
  return ms / answers.reduce((sum, { tokens }) => sum + tokens - 1, 0)
}

/** One figure, from the same arguments as a scenario's. */
type Measure = (...asked: Parameters<Scenario>) => Promise<number>

function prefill(characters: number): Measure {
  return async (contestant, model, salt) =>
    (await contestant.ask(model, [rules(salt, characters), user("Which rule is the first?")], 1)).firstMs
}

function secondTurn(characters: number): Measure {
  return async (contestant, model, salt) => {
    const opening = [rules(salt, characters), user("Which rule is the last?")]
    const { text } = await contestant.ask(model, opening, 16)
    const followUp = user(
      "Thank you. Now tell me, in one short sentence, why a careful assistant reads before it changes anything.",
    )
    const messages: Message[] = [...opening, { role: "assistant", content: text }, followUp]
    return (await contestant.ask(model, messages, 1)).firstMs
  }
}

/** One stream for each topic. No two rows share a topic, or a contestant could draft one answer from another. */
function prose(topics: string[]): Measure {
  return async (contestant, model, salt) => {
    const asked = topics.map((topic, at) => essay(`${topics.length}${at} ${salt}`, topic))
    return msPerToken(
      await Promise.all(asked.map((messages) => contestant.ask(model, messages, ANSWER_TOKENS))),
    )
  }
}

function copy(conversation: (salt: string) => Message[], schema?: Schema): Measure {
  return async (contestant, model, salt) => {
    const answer = await contestant.ask(model, conversation(salt), COPY_TOKENS, schema)
    if (!isCopy(answer.text))
      console.log(`${contestant.name} did not copy the file: ${answer.text.slice(0, 300)}`)
    return msPerToken([answer])
  }
}

/**
 * The rows whose names have one of these starts. Each is a scenario of its own, so that the figures which are
 * compared are taken close together, under much the same load.
 */
export function throughput(characters: number, starts: string[]): Scenario[] {
  const rows = {
    prefill: prefill(characters),
    "second turn, first token": secondTurn(characters),
    "prose, one stream, a token": prose(["the first railways"]),
    "prose, two streams, a token": prose(["why bees dance", "a winter in the mountains"]),
    "prose, four streams, a token": prose(TOPICS),
    "a file rewritten, a token": copy(rewrite),
    "an edit call that quotes a file, a token": copy(editCall, EDIT_SCHEMA),
  }
  return Object.entries(rows)
    .filter(([name]) => starts.some((start) => name.startsWith(start)))
    .map(([name, measure]) => async (...asked) => ({ [name]: await measure(...asked) }))
}

/** `subAgents` requests read the system prompt together at first. A peer may compute it for each of them. */
export function warmStarts(characters: number, subAgents = TOPICS.length): Scenario {
  return async (contestant, model, salt) => {
    const system = rules(salt, characters)
    const agents = await Promise.all(
      TOPICS.slice(0, subAgents).map((topic) =>
        contestant.ask(model, [system, user(`Look into ${topic}.`)], 1),
      ),
    )
    await contestant.stop()
    await contestant.start()
    const restarted = await contestant.ask(model, [system, user("What do you do first?")], 1)
    await contestant.ask("other", [user("Hello")], 1)
    await sleep(SETTLE_MS)
    const swapped = await contestant.ask(model, [system, user("What do you do last?")], 1)
    return {
      [`a new system prompt, asked by ${agents.length} at once, last first token`]: Math.max(
        ...agents.map(({ firstMs }) => firstMs),
      ),
      "new conversation after a restart": restarted.firstMs,
      "new conversation after a swap": swapped.firstMs,
    }
  }
}
