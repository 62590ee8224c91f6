import { join } from "node:path"
import { describe, expect, onTestFinished, test } from "vitest"
import { greedy, modelsToml, random, user } from "../support/engine.js"
import { randomProjector } from "../support/models.js"
import { drawing, showing } from "../support/pictures.js"
import { freePort, Program, scratchFolder } from "../support/processes.js"
import { PULLED_SERVER, withPulledLibraries } from "../support/pulled.js"
import { serve } from "../support/server.js"

// The weights are random, so an answer says nothing. Its log probabilities show what the model was given, and where.

const KINDS = [
  ["a plain model", { architecture: "llama" }, "gemma3"],
  ["a sliding-window model, whose images attend both ways", { architecture: "gemma3" }, "gemma3"],
  [
    "a hybrid with draft layers, whose images share positions",
    { architecture: "qwen35", draftLayer: true },
    "qwen3vl_merger",
  ],
]
/** For Qwen's projector, the first has 24 tokens in 6 positions, and the last has more tokens than a batch. */
const [RED, BLUE, LARGE] = [
  drawing("red circle", 96, 64),
  drawing("blue square", 96, 64),
  drawing("green triangle", 480, 320),
]
const ANSWER = { role: "assistant", content: "A ring" }

const about = (file, text = "What is this?") => showing("openai-chat", file, text)
const closeTo = (trace) => trace.map(({ bytes, logprob }) => ({ bytes, logprob: expect.closeTo(logprob, 1) }))

async function llamaServerAnswer(model, projector, messages) {
  const port = await freePort()
  const flags = `--port ${port} --threads 1 --jinja --ctx-size 2048 --reasoning-format none`.split(" ")
  const program = new Program(PULLED_SERVER, ["--model", model, "--mmproj", projector, ...flags])
  onTestFinished(() => program.stop("SIGKILL"))
  await program.answering(`http://127.0.0.1:${port}/health`)
  async function json(path, body) {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method: "POST",
      body: JSON.stringify(body),
    })
    return { status: response.status, body: await response.json() }
  }
  return greedy({ json }, { messages })
}

describe.each(KINDS)("%s", async (_, options, kind) => {
  const model = await random({ ...options, letters: true, context: 4096 })
  const projector = await randomProjector(join(scratchFolder(), "mmproj.gguf"), kind)
  const toml = modelsToml({ seer: model }, `mmproj = '${projector}'`)
  let server = await serve(toml, { home: withPulledLibraries() })

  /** Checks the answer against one that is computed from nothing. */
  async function ask(messages, cache_salt) {
    const warm = await greedy(server, { messages, cache_salt })
    const cold = await greedy(server, { messages, cache_prompt: false, cache_salt: "cold" })
    expect(warm.trace).toEqual(closeTo(cold.trace))
    return warm
  }

  test("answers as llama-server does", async () => {
    const messages = [...about(RED), ANSWER, ...about(LARGE, "And this?")]
    const [ours, theirs] = [
      await greedy(server, { messages }),
      await llamaServerAnswer(model, projector, messages),
    ]
    expect([ours.prompt, ours.trace]).toEqual([theirs.prompt, closeTo(theirs.trace)])
  })

  test("does not take one image for another of the same size", async () => {
    const [red, blue] = [await ask(about(RED), "pixels"), await ask(about(BLUE), "pixels")]
    expect(blue.trace).not.toEqual(closeTo(red.trace))
  })

  test("does not encode an image again for another question, but does for another salt", async () => {
    const { prompt } = await ask(about(RED, "A"), "questions")
    const afterImage = "A\nassistant\n".length + ["<|im_end|>", "<|im_start|>"].length
    expect((await ask(about(RED, "B"), "questions")).cached).toBe(prompt - afterImage)
    expect((await ask(about(RED, "B"), "another")).cached).toBe(0)
  })

  test("encodes an image once for requests that start together", async () => {
    const messages = about(LARGE, "Describe this image.")
    const answers = await Promise.all(
      [1, 2, 3].map(() => greedy(server, { messages, cache_salt: "together", max_tokens: 3 })),
    )
    const { trace } = await greedy(server, { messages, cache_prompt: false, max_tokens: 3 })
    expect(answers.map((answer) => answer.trace)).toEqual(Array(3).fill(closeTo(trace)))
    expect(answers.filter(({ cached }) => cached === 0)).toHaveLength(1)
  })

  test("does not encode an image again in a conversation, however short, also after a restart", async () => {
    const first = await ask(about(RED), "turns")
    const history = [...about(RED), ANSWER, ...about(BLUE, "And this?")]
    const second = await ask(history, "turns")
    const generationPrompt = "assistant\n".length + 1
    expect(second.cached).toBeGreaterThanOrEqual(first.prompt - generationPrompt)
    await server.program.stop()
    server = await serve(toml, { home: server.home })
    const third = await ask([...history, ANSWER, user("Why?")], "turns")
    expect(third.cached).toBeGreaterThanOrEqual(second.prompt - generationPrompt)
  })
})
