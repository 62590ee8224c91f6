import { createHash } from "node:crypto"
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createParser } from "eventsource-parser"
import { request } from "undici"
import { asList, isObject, type JsonObject, tryParse } from "../../adapters/util/json.js"
import { CLI, Program, ROOT, scratchFolder } from "../../test/support/processes.js"
import { GPU_ENV } from "../peers.js"
import { type Case, FOLDER } from "./cases.js"
import type { Call } from "./score.js"

export interface Setup {
  model: string
  llamaServer: string
  threads: number
  parallel: number
}

export interface Answer {
  text: string
  calls: Call[]
}

export interface Contestant {
  name: string
  /** The files that its answers depend on. A change in one of them makes its saved answers stale. */
  files(setup: Setup): string[]
  launch(setup: Setup, port: number): Program
  ask(url: string, question: Case): Promise<Answer>
}

const CONTEXT = 4096
const CARD = join(FOLDER, "model-card.md")

/** An answer with this many characters of prose and no call is ended, and counts as calling nothing. */
const PROSE_LIMIT = 120

interface Delta {
  content?: string | null
  tool_calls?: { index: number; function: { name?: string; arguments?: string } }[]
}

/** Asks greedily. The cap on tokens leaves room for the expected calls. */
async function chat(url: string, { expected }: Case, fields: JsonObject): Promise<Answer> {
  const settings = { model: "main", stream: true, temperature: 0, max_tokens: 48 + 80 * expected.length }
  const { statusCode, body } = await request(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ ...settings, ...fields }),
    headersTimeout: 0,
    bodyTimeout: 0,
  })
  if (statusCode !== 200) throw new Error(`The server answered ${statusCode}: ${await body.text()}`)
  let text = ""
  const calls: { name: string; json: string }[] = []
  const parser = createParser({
    onEvent({ data }) {
      const { choices, error } = data === "[DONE]" ? { choices: [], error: undefined } : JSON.parse(data)
      if (error) throw new Error(`The server failed: ${data}`)
      const delta: Delta = choices[0]?.delta ?? {}
      text += delta.content ?? ""
      for (const { index, function: piece } of delta.tool_calls ?? []) {
        const { name, json } = calls[index] ?? { name: piece.name ?? "", json: "" }
        calls[index] = { name, json: json + (piece.arguments ?? "") }
      }
    },
  })
  const decoder = new TextDecoder()
  for await (const bytes of body) {
    parser.feed(decoder.decode(bytes, { stream: true }))
    if (text.length >= PROSE_LIMIT && calls.length === 0 && !text.includes("<tool_call>")) break
  }
  return { text, calls: calls.map(({ name, json }) => ({ name, arguments: tryParse(json) })) }
}

function askWithTools(url: string, question: Case): Promise<Answer> {
  const { messages, tools } = question
  return chat(url, question, { messages, tools, parallel_tool_calls: true })
}

/** JSON as Python's `json.dumps` spaces it, which is how the card's code writes the tools. */
function dumps(value: unknown): string {
  return JSON.stringify(value, null, " ").replace(/(,?)\n */g, (_, comma) => (comma ? ", " : ""))
}

/** Does what the code on the model's card does: its system prompt, no grammar, and one list of calls read back. */
async function askAsTheCardDoes(url: string, question: Case): Promise<Answer> {
  const [, prompt] = /system_prompt = Template\("""(.*?)"""\)/s.exec(readFileSync(CARD, "utf8")) ?? []
  if (!prompt) throw new Error(`${CARD} has no system prompt for function calling`)
  const system = { role: "system", content: prompt.replace("{{ tools }}", () => dumps(question.tools)) }
  const { text } = await chat(url, question, { messages: [system, ...question.messages] })
  const [, list] = /<tool_call>(.*?)(?:<\/tool_call>|$)/s.exec(text) ?? []
  // A list that is broken or cut off is still an attempt to call, as it is for the other contestants.
  const calls = list === undefined ? [] : asList(tryParse(list) ?? {})
  return { text, calls: calls.filter(isObject).map((call) => ({ ...call, name: String(call.name) })) }
}

function launchLlamaServer({ llamaServer, model, threads, parallel }: Setup, port: number): Program {
  const flags = `--jinja --parallel ${parallel} --ctx-size ${CONTEXT * parallel} --threads ${threads} --port ${port}`
  return new Program(llamaServer, ["--model", model, ...flags.split(" ")], GPU_ENV)
}

function launchDragoman({ model, threads, parallel }: Setup, port: number): Program {
  const home = scratchFolder()
  const settings = `gguf = '${model}'\nthreads = ${threads}\ncontext = ${CONTEXT}\nparallel = ${parallel}`
  writeFileSync(join(home, "dragoman.toml"), `[cache]\ndisk = false\n[models.main]\n${settings}\n`)
  return new Program(process.execPath, [CLI, "serve", "--port", String(port)], {
    ...GPU_ENV,
    DRAGOMAN_HOME: home,
  })
}

function builtScripts(): string[] {
  const names = readdirSync(join(ROOT, "dist"), { recursive: true, encoding: "utf8" })
  return names.filter((name) => /\.m?js$/.test(name)).map((name) => join(ROOT, "dist", name))
}

export const CONTESTANTS: Record<string, Contestant> = {
  dragoman: { name: "Dragoman", files: builtScripts, launch: launchDragoman, ask: askWithTools },
  card: {
    name: "the model's own prompt",
    files: ({ llamaServer }) => [llamaServer, CARD],
    launch: launchLlamaServer,
    ask: askAsTheCardDoes,
  },
  "llama-server": {
    name: "llama-server",
    files: ({ llamaServer }) => [llamaServer],
    launch: launchLlamaServer,
    ask: askWithTools,
  },
}

/** Names one build of a contestant on one model. */
export function fingerprintOf(contestant: Contestant, setup: Setup): string {
  const hash = createHash("sha256").update(String(statSync(setup.model).size))
  for (const file of contestant.files(setup).sort()) hash.update(readFileSync(file))
  return hash.digest("hex").slice(0, 12)
}
