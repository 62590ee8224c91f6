import { readdirSync, readFileSync, realpathSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { CLIENTS } from "../support/clients.js"
import { loadedModels, TWO_KEYS } from "../support/commands.js"
import { childIds, filler, isRunning, user } from "../support/engine.js"
import { PROTOCOLS } from "../support/provider.js"
import { PULLED_SERVER, withPulledLibraries } from "../support/pulled.js"
import { serve } from "../support/server.js"
import { EMBEDDER, LLAMA_SERVER, OLLAMA, QUESTION, RERANKER, STARTER, startOllama } from "./peers.js"

// A real llama-server and a real Ollama, which Dragoman starts and stops.

const ollama = await startOllama(STARTER)
await ollama.program.stop()

const GREEDY = "overrides = { temperature = 0, max_tokens = 8 }"

function llamaServer(name, { program = LLAMA_SERVER, gguf = STARTER, flags = "", more = GREEDY } = {}) {
  const words = `--model {gguf} --port {port} --threads 1 --ctx-size 1024 ${flags}`.trim().split(" ")
  return `[models.${name}]\ngguf = '${gguf}'\ncommand = ${JSON.stringify([program, ...words])}\n${more}\n`
}

const ollamaServer = (name, more = "") => `[models.${name}]
command = ['${OLLAMA}', "serve"]
env = { HOME = '${ollama.home}', OLLAMA_DEBUG = "1" }
model = "m"\ncontext = 1024\n${GREEDY}\n${more}\n`

describe("with room for one model", async () => {
  const server = await serve(
    `[server]\nmax_loaded = 1\n[models.embedded]\ngguf = '${STARTER}'\nthreads = 1\ncontext = 1024\n${GREEDY}\n` +
      llamaServer("llama") +
      ollamaServer("ollama", "memory_gb = 0.5") +
      llamaServer("vectors", { gguf: EMBEDDER, flags: "--embeddings", more: "" }) +
      llamaServer("ranks", { gguf: RERANKER, flags: "--reranking", more: "" }),
  )
  /** The last model's process, and its children. Any of Ollama's threads may have started its runner. */
  function lastFamily() {
    const id = childIds(server).at(-1)
    const children = readdirSync(`/proc/${id}/task`).map((thread) =>
      readFileSync(`/proc/${id}/task/${thread}/children`),
    )
    return [id, ...children.join("").split(" ").filter(Boolean).map(Number)]
  }

  test("the engine, llama-server and Ollama take each other's place, and each answers every SDK", async () => {
    let before = []
    for (const model of ["embedded", "llama", "ollama", "embedded", "ollama", "llama"]) {
      for (const [at, client] of PROTOCOLS.entries()) {
        const { text } = await CLIENTS[client](server.url, { model, stream: at % 2 === 0, prompt: QUESTION })
        expect(text, `${model} through ${client}`).toMatch(/^The capital of France is Paris/)
      }
      expect([await loadedModels(server), before.filter(isRunning)]).toEqual([[model], []])
      before = lastFamily()
    }
  })

  test("llama-server reports its window and an overflow, survives a screenshot, and lets nobody else in", async () => {
    const ask = (content) =>
      server.json("/v1/messages", { model: "llama", max_tokens: 8, messages: [user(content)] })
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } }
    expect((await ask([image])).body.error.message).toContain("messages[0].image")
    const messages = [user([image]), { role: "assistant", content: "I see none." }, user("Go on")]
    expect((await server.json("/v1/messages", { model: "llama", max_tokens: 8, messages })).status).toBe(200)
    expect((await ask("word ".repeat(1500))).body.error.message).toMatch(/too long: 15\d\d tokens > 1024/)
    expect((await server.json("/v1/models/llama")).body.meta.n_ctx).toBe(1024)
    const [, origin] = [...server.program.output.matchAll(/process \d+, at ([\w:/.]*\d)/g)].at(-1)
    expect((await fetch(`${origin}/slots`)).status).toBe(401)
  })

  test("llama-server embeds and ranks", async () => {
    const { data } = (await server.json("/v1/embeddings", { model: "vectors", input: "Paris" })).body
    expect(data[0].embedding).toHaveLength(384)
    const documents = ["Bananas are yellow.", "Paris is the capital of France."]
    const { results } = (await server.json("/v1/rerank", { model: "ranks", query: QUESTION, documents })).body
    expect(results[0].index).toBe(1)
  })

  test("Ollama and its runner do not outlive a kill -9", async () => {
    await server.json("/v1/chat/completions", { model: "ollama", messages: [user(QUESTION)] })
    const family = lastFamily()
    expect(family.length).toBeGreaterThan(1)
    await server.program.stop("SIGKILL")
    await expect.poll(() => family.filter(isRunning)).toEqual([])
  })
})

describe("with two keys", async () => {
  const { ann, bob, env, toml } = TWO_KEYS
  const server = await serve(
    `[server]\nmax_loaded = 1\n${toml}` +
      llamaServer("older", { flags: "--parallel 2" }) +
      llamaServer("pulled", { program: "llama-server", flags: "--parallel 2" }) +
      llamaServer("in-ram", { flags: "--parallel 1 --cache-ram 100" }) +
      llamaServer("shared", { flags: "--parallel 1", more: `${GREEDY}\nshare_cache = true` }) +
      ollamaServer("ollama") +
      ollamaServer("shared-ollama", "share_cache = true"),
    { env, home: withPulledLibraries() },
  )
  /** Whether more of a prompt was reused than its template's opening. Ollama says that only in its log. */
  async function hits(model, key, topic, fields = {}) {
    const messages = [user(filler(100, topic))]
    const { body } = await server.json("/v1/chat/completions", { model, messages, ...fields }, key)
    if (!model.endsWith("ollama")) return body.usage.prompt_tokens_details.cached_tokens > 50
    const log = readFileSync(join(server.home, "logs", `${model}.log`), "utf8")
    return Number([...log.matchAll(/loading cache slot.* used=(\d+)/g)].at(-1)[1]) > 50
  }
  async function hitsOf(model, ...requests) {
    const found = []
    for (const request of requests) found.push(await hits(model, ...request))
    return found
  }

  test("left alone, llama-server and Ollama would show one key another's prompt", async () => {
    // The third prompt comes from llama-server's cache in RAM, since the second took its only slot.
    expect(await hitsOf("shared", [ann, "a"], [bob, "b"], [bob, "a"])).toEqual([false, false, true])
    expect(await hitsOf("shared-ollama", [ann, "a"], [bob, "a"])).toEqual([false, true])
  })

  test.each(["older", "pulled"])(
    "on the %s llama-server, each key reuses its own slot and no other",
    async (model) => {
      expect(await hitsOf(model, [ann, "a"], [ann, "a"], [bob, "a"])).toEqual([false, true, false])
      expect(await hitsOf(model, [ann, "c"], [bob, "a"], [ann, "c"])).toEqual([false, true, true])
      // Bob takes Ann's slot with a request that is refused, and then asks outright for that slot and its cache.
      const tooLong = { model, messages: [user(filler(3000))] }
      for (const _ of [0, 1])
        expect((await server.json("/v1/chat/completions", tooLong, bob)).status).toBe(400)
      expect(await hits(model, bob, "c", { id_slot: 1, cache_prompt: true })).toBe(false)
      // Ann's prompt loses its slot, and does not come back from RAM.
      expect(await hitsOf(model, [ann, "d"], [bob, "e"], [bob, "f"], [bob, "d"])).toEqual([
        false,
        false,
        false,
        false,
      ])
      const prompt = filler(100, "raw")
      await server.json("/v1/completions", { model, prompt, n: 2 }, ann)
      const { usage } = (await server.json("/v1/completions", { model, prompt }, bob)).body
      expect(usage.prompt_tokens_details?.cached_tokens ?? 0).toBeLessThan(10)
      expect(server.program.output.match(new RegExp(`Restarted ${model} `, "g"))).toHaveLength(1)
    },
  )

  test("a transcription, which cannot name its slot, makes keys take turns again", async () => {
    expect(await hitsOf("pulled", [ann, "g"], [ann, "g"])).toEqual([false, true])
    const body = new FormData()
    body.set("model", "pulled")
    body.set("file", new Blob(["RIFF"]), "a.wav")
    const reply = await fetch(`${server.url}/v1/audio/transcriptions`, { method: "POST", headers: bob, body })
    expect(await reply.text()).toMatch(/does not support audio/)
    expect(await hitsOf("pulled", [ann, "g"], [ann, "g"], [bob, "g"])).toEqual([false, true, false])
  })

  test("a bare llama-server is the pulled one", () => {
    const program = readFileSync(`/proc/${childIds(server).at(-1)}/cmdline`, "utf8").split("\0")[0]
    expect(realpathSync(program)).toBe(realpathSync(PULLED_SERVER))
  })

  test.each(["in-ram", "ollama"])("%s is emptied whenever the key changes", async (model) => {
    const requests = [ann, ann, bob, bob, ann].map((key) => [key, "a"])
    expect(await hitsOf(model, ...requests)).toEqual([false, true, false, true, false])
  })
})

test("an earlier release's entry for llama-server still answers, and its owner is told once how to write it", async () => {
  const entry = (name, more) => `[models.${name}]\ngguf = '${STARTER}'\nengine = "llama-server"
    context = 512\nthreads = 1\ntemperature = 0\n${more}\n`
  const toml =
    entry("flags", 'server_args = ["--ubatch-size", "128"]') +
    entry("build", `server_path = '${LLAMA_SERVER}'\nserver_args = ["--predict", "12"]`)
  const server = await serve(toml)
  for (const model of ["flags", "build"]) {
    const { text } = await CLIENTS["openai-chat"](server.url, {
      model,
      prompt: QUESTION,
      extra: { max_tokens: 8 },
    })
    expect(text).toMatch(/^The capital of France is Paris/)
  }
  await server.edit(`${toml}aliases = ["other"]`)
  expect(server.program.output.match(/^(models\.\w+ now runs \w+|Loaded \w+ \w+ [\w-]+)/gm)).toEqual([
    "models.flags now runs in",
    "models.build now runs as",
    "Loaded flags on CPU",
    "Loaded build in llama-server",
  ])
})
