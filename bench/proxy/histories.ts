import { setTimeout as sleep } from "node:timers/promises"
import { cpuMicroseconds, median } from "../figures.js"
import { post } from "./interfaces.js"
import { nextMark } from "./load.js"
import { answerTo, ORDER, orderFiller, sourceCode } from "./wire.js"

// Runs one dialogue twice, side by side: once held by Dragoman, and once sent whole with each request.

const MODEL = "o/m"
export const MEASURED_TURN = 200
/** So many turns before that one and after it are measured, in blocks that alternate between the two dialogues. */
const AROUND = 20
const BLOCK = 10
const CHUNKS = 5

/** The members of the protocols' replies that the dialogues read. */
interface Reply {
  id: string
  name: string
  output: { id: string }[]
  content: object[]
  candidates: { content: object }[]
  steps: object[]
}

/** Gives the body of a turn, from its text and the reply to the turn before. */
type Dialogue = (text: string, last: Reply | undefined) => object

export interface Spelling {
  title: string
  path: string
  inline(): Dialogue
  held(url: string, turnBytes: number): Dialogue | Promise<Dialogue>
}

/** A client that sends its whole history in the field `list`. */
function resending(
  fields: object,
  list: string,
  question: (text: string) => object,
  answer: (reply: Reply) => object[],
): () => Dialogue {
  return () => {
    const history: object[] = []
    let asked = ""
    return (text, last) => {
      if (last) history.push(question(asked), ...answer(last))
      asked = text.replace(ORDER, "")
      return { ...fields, [list]: [...history, question(text)] }
    }
  }
}

const message = (content: string): object => ({ role: "user", content })
const content = (text: string, role = "user"): object => ({ role, parts: [{ text }] })
const step = (text: string): object => ({ type: "user_input", content: [{ type: "text", text }] })

const responses = {
  path: "/v1/responses",
  inline: resending({ model: MODEL, store: false }, "input", message, ({ output }) => output),
}

/** As Vercel's AI SDK does: the user's messages are sent again, and the model's are referred to. */
const referring = resending({ model: MODEL }, "input", message, ({ output }) =>
  output.map(({ id }) => ({ type: "item_reference", id })),
)

async function inConversation(url: string): Promise<Dialogue> {
  const { id }: Reply = JSON.parse(await post(`${url}/v1/conversations`, "{}"))
  return (input) => ({ model: MODEL, conversation: id, input })
}

/** A cached content does not grow, so it holds all the turns before the measured one from the start. */
async function afterCache(url: string, turnBytes: number): Promise<Dialogue> {
  const answer = answerTo({ mark: nextMark(), chunks: CHUNKS, gapMs: 0 })
  const turns = Array.from({ length: MEASURED_TURN - 1 }, (_, at) => [
    content(sourceCode(at, turnBytes)),
    content(answer, "model"),
  ])
  const body = JSON.stringify({ model: MODEL, contents: turns.flat() })
  const { name }: Reply = JSON.parse(await post(`${url}/v1beta/cachedContents`, body))
  return (text) => ({ cachedContent: name, contents: [content(text)] })
}

export const SPELLINGS: Spelling[] = [
  {
    ...responses,
    title: "previous_response_id",
    held: () => (input, last) => ({ model: MODEL, previous_response_id: last?.id, input }),
  },
  { ...responses, title: "conversation", held: inConversation },
  {
    title: "item references",
    path: responses.path,
    inline: resending({ model: MODEL }, "input", message, ({ output }) => output),
    held: referring,
  },
  {
    title: "thread",
    path: "/v1/messages",
    inline: resending({ model: MODEL }, "messages", message, ({ content }) => [
      { role: "assistant", content },
    ]),
    held: () => (text, last) => ({
      model: MODEL,
      thread: last ? { type: "continue", previous_message_id: last.id } : { type: "create" },
      messages: [message(text)],
    }),
  },
  {
    title: "cached content",
    path: `/v1beta/models/${encodeURIComponent(MODEL)}:generateContent`,
    inline: resending({}, "contents", content, ({ candidates }) => candidates.map(({ content }) => content)),
    held: afterCache,
  },
  {
    title: "previous_interaction_id",
    path: "/v1beta/interactions",
    inline: resending({ model: MODEL, store: false }, "input", step, ({ steps }) => steps),
    held: () => (input, last) => ({ model: MODEL, previous_interaction_id: last?.id, input }),
  },
]

/** Gives a function that plays the dialogue's next turns. The provider refuses one that lacks its history. */
function player(url: string, dialogue: Dialogue, turnBytes: number): (count: number) => Promise<void> {
  let played = 0
  let last: Reply | undefined
  return async (count) => {
    for (const end = played + count; played < end; played++) {
      const order = { mark: nextMark(), chunks: CHUNKS, gapMs: 0 }
      const body = dialogue(sourceCode(played, turnBytes) + ORDER, last)
      const text = await post(url, orderFiller(body, played * turnBytes)(order))
      if (!text.includes(answerTo(order))) throw new Error(`A wrong reply: ${text.slice(0, 500)}`)
      last = JSON.parse(text)
    }
  }
}

/** The CPU of a process for a turn near the measured one, in microseconds: inline, and held. */
export async function measureSpelling(
  { url, id }: { url: string; id: number },
  spelling: Spelling,
  { turnBytes, rounds }: { turnBytes: number; rounds: number },
): Promise<number[]> {
  const samples: number[][] = [[], []]
  for (let round = 0; round < rounds; round++) {
    const dialogues = [spelling.inline(), await spelling.held(url, turnBytes)]
    const players = dialogues.map((dialogue) => player(url + spelling.path, dialogue, turnBytes))
    for (let played = 0; played < MEASURED_TURN + AROUND; played += BLOCK) {
      const isMeasured = played >= MEASURED_TURN - AROUND
      for (const [at, play] of players.entries()) {
        const before = cpuMicroseconds(id)
        await play(BLOCK)
        // What it does after the last reply, such as logging, is its cost too.
        if (played + BLOCK >= MEASURED_TURN - AROUND) await sleep(30)
        if (isMeasured) samples[at]?.push((cpuMicroseconds(id) - before) / BLOCK)
      }
    }
  }
  return samples.map(median)
}
