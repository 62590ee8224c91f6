import { packError, toProxyError } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import { checkTokens } from "../prompt/prompt-tokenizer.js"
import { assess, survey } from "../runners/embedded/check-model.js"
import { Engine } from "../runners/embedded/model.js"
import { inspect } from "../runners/embedded/model-info.js"
import type { FromChild, MethodCall, Reply, ToChild } from "./protocol.js"

// A model's own process. A fault in llama.cpp aborts the process that it runs in, and this one is expendable.

const ORPHAN_GRACE_MS = 3000

let engine: Engine
/** The calls in progress that nobody has cancelled. */
const wanted = new Set<number>()

function send(message: FromChild): void {
  if (process.connected) process.send?.(message, () => {})
}

async function perform(call: MethodCall, losses: Losses, cancelled: () => boolean): Promise<unknown> {
  switch (call.method) {
    case "load":
      engine = await Engine.load(call.params, (warning) => send({ warning }))
      return engine.facts()
    case "inspect":
      return inspect(call.params)
    case "survey":
      return survey()
    case "assess":
      return assess(call.params)
    case "count":
      return engine.writer.inputs(call.params, losses).reduce((sum, { tokens }) => sum + tokens.length, 0)
    case "render":
      return engine.writer.inputs(call.params, losses)[0]?.text()
    case "tokenize": {
      const { vocabulary } = engine
      const tokens = vocabulary.encode(call.params.text, call.params.special)
      return (call.params.opening ? vocabulary.opened(tokens) : tokens).map((id) => ({
        id,
        piece: vocabulary.decode([id], [id]),
      }))
    }
    case "detokenize":
      checkTokens(call.params, engine.vocabulary, "tokens")
      return engine.vocabulary.decode(call.params)
    case "embed":
      return engine.encoder.embed(call.params, cancelled)
    case "rerank":
      return engine.encoder.rerank(call.params.query, call.params.documents, cancelled)
    case "close":
      await engine?.generator?.close()
      return null
  }
}

async function handle(message: ToChild): Promise<void> {
  const { id } = message
  if (message.method === "cancel") {
    wanted.delete(id)
    return engine?.generator?.cancel(id)
  }
  const losses = new Losses()
  let reported = false
  const reply = (body: Reply): void => {
    send({ id, ...body, losses: reported ? undefined : losses.list() })
    reported = true
  }
  const fail = (thrown: unknown): void => reply({ error: packError(toProxyError(thrown)) })
  try {
    if (message.method === "generate")
      return engine.writer.start(id, message.params, losses, {
        chunks: (chunks) => reply({ chunks }),
        fail,
        onTrace: message.params.watched ? (trace) => send({ id, trace }) : undefined,
      })
    wanted.add(id)
    reply({ result: await perform(message, losses, () => !wanted.has(id)) })
  } catch (error) {
    fail(error)
  } finally {
    wanted.delete(id)
  }
}

// The cache's files hold users' text.
process.umask(0o077)
process.on("message", handle)
// A terminal's Ctrl-C reaches every process of its group, and the server must get to close this one in order.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {})
process.on("disconnect", () => {
  // An orderly exit would wait for llama.cpp's threads.
  const die = (): void => void process.kill(process.pid, "SIGKILL")
  setTimeout(die, ORPHAN_GRACE_MS)
  void Promise.resolve(engine?.generator?.close()).finally(die)
})
