import { serializeError, toProxyError } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import { checkTokens } from "../prompt/vocabulary.js"
import { checkModel } from "../runners/embedded/check-model.js"
import { detectHardware } from "../runners/embedded/hardware.js"
import { EmbeddedModel } from "../runners/embedded/model.js"
import { readModelInfo } from "../runners/embedded/model-info.js"
import type { FromChild, MethodCall, Reply, ToChild } from "./protocol.js"

// The entry point of a model's child process. A fault in llama.cpp aborts the process that it runs in,
// so it must not run in the server's.

/** How long this process may take to save its cache after the server has died. */
const ORPHAN_GRACE_MS = 3000

let model: EmbeddedModel
/** The ids of the method calls that are in progress and not cancelled. */
const activeCalls = new Set<number>()

function send(message: FromChild): void {
  if (process.connected) process.send?.(message, () => {})
}

async function callMethod(call: MethodCall, losses: Losses, isCancelled: () => boolean): Promise<unknown> {
  switch (call.method) {
    case "load":
      model = await EmbeddedModel.load(call.params, (warning) => send({ warning }))
      return model.info()
    case "readInfo":
      return readModelInfo(call.params)
    case "detectHardware":
      return detectHardware()
    case "checkModel":
      return checkModel(call.params)
    case "countTokens": {
      const prompts = model.requireGenerator().prompts(call.params, losses)
      return prompts.reduce((sum, { tokens }) => sum + tokens.length, 0)
    }
    case "render":
      return model.requireGenerator().prompts(call.params, losses)[0]?.text()
    case "tokenize": {
      const { vocabulary } = model
      const tokens = vocabulary.encode(call.params.text, call.params.special)
      return (call.params.opening ? vocabulary.withBos(tokens) : tokens).map((id) => ({
        id,
        piece: vocabulary.decode([id], [id]),
      }))
    }
    case "detokenize":
      checkTokens(call.params, model.vocabulary, "tokens")
      return model.vocabulary.decode(call.params)
    case "embed":
      return model.encoder.embed(call.params, isCancelled)
    case "rerank":
      return model.encoder.rerank(call.params.query, call.params.documents, isCancelled)
    case "close":
      await model?.generator?.close()
      return null
  }
}

async function handle(message: ToChild): Promise<void> {
  const { id } = message
  if (message.method === "cancel") {
    activeCalls.delete(id)
    return model?.generator?.cancel(id)
  }
  const losses = new Losses()
  let sentLosses = false
  const reply = (body: Reply): void => {
    send({ id, ...body, losses: sentLosses ? undefined : losses.list() })
    sentLosses = true
  }
  const fail = (thrown: unknown): void => reply({ error: serializeError(toProxyError(thrown)) })
  try {
    if (message.method === "generate")
      return model.requireGenerator().start(id, message.params, losses, {
        write: (chunks) => reply({ chunks }),
        fail,
        onTrace: message.params.traced ? (trace) => send({ id, trace }) : undefined,
      })
    activeCalls.add(id)
    reply({ result: await callMethod(message, losses, () => !activeCalls.has(id)) })
  } catch (error) {
    fail(error)
  } finally {
    activeCalls.delete(id)
  }
}

// The cache's files hold users' text, so only this user may read them.
process.umask(0o077)
process.on("message", handle)
// A terminal's Ctrl-C reaches every process of its group. This one waits for the server to close it.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {})
process.on("disconnect", () => {
  // An orderly exit would wait for llama.cpp's threads.
  const die = (): void => void process.kill(process.pid, "SIGKILL")
  setTimeout(die, ORPHAN_GRACE_MS)
  void Promise.resolve(model?.generator?.close()).finally(die)
})
