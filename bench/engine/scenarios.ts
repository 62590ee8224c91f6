import type { Contestant, Message } from "./contestant.js"

/** Each figure is a time in milliseconds, so less is better. */
export type Figures = Record<string, number>

/** `salt` starts each prompt, so that no cache has seen it. It is the same for every contestant in a round. */
export type Scenario = (contestant: Contestant, model: string, salt: string) => Promise<Figures>

const ANSWER_TOKENS = 96
const TOPICS = ["a lighthouse keeper", "the history of bread", "how rivers form", "a journey to the moon"]

/** A system prompt of numbered rules. With the starter's vocabulary, 1,000 characters are about 250 tokens. */
function rules(salt: string, characters: number): Message {
  const subjects = ["file", "test", "function", "branch", "module", "command", "message"]
  let content = `${salt} You are a careful coding assistant.\n`
  for (let n = 1; content.length < characters; n++) {
    content += `Rule ${n}: before you change a ${subjects[n % 7]}, read the ${subjects[(n * 3 + 1) % 7]} that it depends on, and say what you found.\n`
  }
  return { role: "system", content }
}

const user = (content: string): Message => ({ role: "user", content })

function essay(salt: string, topic: string): Message[] {
  return [
    { role: "system", content: `${salt} You write at length.` },
    user(`Write a very long essay about ${topic}.`),
  ]
}

export function throughput(characters: number): Scenario {
  return async (contestant, model, salt) => {
    const opening = [rules(salt, characters), user("Which rule is the first?")]
    const first = await contestant.ask(model, opening, 16)
    const followUp = user(
      "Thank you. Now tell me, in one short sentence, why a careful assistant reads before it changes anything.",
    )
    const second = await contestant.ask(
      model,
      [...opening, { role: "assistant", content: first.text }, followUp],
      1,
    )
    const one = await contestant.ask(model, essay(`One ${salt}`, "the sea"), ANSWER_TOKENS)
    const four = await Promise.all(
      TOPICS.map((topic, at) => contestant.ask(model, essay(`${at} ${salt}`, topic), ANSWER_TOKENS)),
    )
    return {
      prefill: first.firstMs,
      "one stream, a token": (one.lastMs - one.firstMs) / (one.tokens - 1),
      "four streams, a token":
        Math.max(...four.map(({ lastMs }) => lastMs)) / four.reduce((sum, { tokens }) => sum + tokens, 0),
      "second turn, first token": second.firstMs,
    }
  }
}

export function warmStarts(characters: number): Scenario {
  return async (contestant, model, salt) => {
    const system = rules(salt, characters)
    const agents = await Promise.all(
      TOPICS.map((topic) => contestant.ask(model, [system, user(`Look into ${topic}.`)], 1)),
    )
    await contestant.stop()
    await contestant.start()
    const restarted = await contestant.ask(model, [system, user("What do you do first?")], 1)
    await contestant.ask("other", [user("Hello")], 1)
    const swapped = await contestant.ask(model, [system, user("What do you do last?")], 1)
    return {
      "four sub-agents, last first token": Math.max(...agents.map(({ firstMs }) => firstMs)),
      "new conversation after a restart": restarted.firstMs,
      "new conversation after a swap": swapped.firstMs,
    }
  }
}
