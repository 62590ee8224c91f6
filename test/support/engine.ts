import { join } from "node:path"
import { randomModel, scriptedModel } from "./models.js"
import { scratchFolder } from "./processes.js"

const folder = scratchFolder()
let count = 0

export const random = (options = {}) => randomModel(join(folder, `random-${count++}.gguf`), options)
export const scripted = (script, options = {}) =>
  scriptedModel(join(folder, `scripted-${count++}.gguf`), script, options)

/** One thread each, since test files run side by side and llama.cpp's threads spin while they wait. */
export function modelsToml(models, more = "") {
  return Object.entries(models)
    .map(([name, path]) => `[models.${name}]\ngguf = '${path}'\nthreads = 1\n${more}\n`)
    .join("")
}

export const user = (content) => ({ role: "user", content })
export const system = (content) => ({ role: "system", content })

/** Text that does not repeat itself. In the test models' vocabulary, each character is a token. */
export function filler(length, seed = "") {
  let text = seed
  for (let n = 0; text.length < length; n++) text += ` ${seed}${(n * 7919) % 10_007}`
  return text.slice(0, length)
}

/** A greedy answer. `trace` holds each token with its log probability, which shows a wrong state even where the tokens agree. */
export async function greedy(server, body, headers = {}) {
  const { status, body: reply } = await server.json(
    "/v1/chat/completions",
    { temperature: 0, max_tokens: 8, ignore_eos: true, logprobs: true, ...body },
    headers,
  )
  if (status !== 200) throw new Error(JSON.stringify(reply))
  const [{ message, logprobs }] = reply.choices
  return {
    text: message.content,
    trace: logprobs?.content.map(({ bytes, logprob }) => ({ bytes, logprob })),
    prompt: reply.usage.prompt_tokens,
    cached: reply.usage.prompt_tokens_details.cached_tokens,
  }
}

/** The ids of the model processes that a server has announced. */
export function childIds(server) {
  return [...server.program.output.matchAll(/process (\d+)/g)].map(([, id]) => Number(id))
}

export function isRunning(id) {
  try {
    return process.kill(id, 0)
  } catch {
    return false
  }
}

export const ENDLESS = { messages: [user("Go on")], ignore_eos: true }

/** Starts a stream and waits for its first bytes. `hangUp` closes the connection. */
export async function begun(server, body, path = "/v1/chat/completions") {
  const hangUp = new AbortController()
  const reader = (await server.request(path, { ...body, stream: true }, {}, hangUp.signal)).body.getReader()
  await reader.read()
  return { hangUp: () => hangUp.abort(), reader }
}

/** The remaining text of a stream. */
export async function rest(reader) {
  let text = ""
  for (let read = await reader.read(); !read.done; read = await reader.read()) text += Buffer.from(read.value)
  return text
}
