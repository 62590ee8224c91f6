import { serializeError, toProxyError } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import { parseExactJson } from "../../../adapters/util/json-numbers.js"
import { STOP_SIGNALS } from "../../stop-signals.js"
import type { ResponseChannel } from "../generation/active-request.js"
import { checkModel } from "../model/check-model.js"
import { detectHardware } from "../model/detect-hardware.js"
import { loadWithoutWeights } from "../model/load.js"
import { readModelInfo } from "../model/model-info.js"
import { checkTokens, type Vocabulary } from "../prompt/vocabulary.js"
import { EmbeddedModel } from "../runner/model.js"
import type { FromChild, MethodCall, Reply, ToChild } from "./protocol.js"
import { RunawayWatchdog } from "./runaway-watchdog.js"

// The entry point of a model's child process. A fault in llama.cpp aborts the process that it runs in,
// so it must not run in the server's.

/** How long this process may take to save its cache after the server has died. */
const ORPHAN_GRACE_MS = 3000
/** The watchdog leaves these alone: a GPU's driver may block them for minutes while it compiles its kernels. */
const STARTING_METHODS = ["load", "warmUp", "loadVocabulary", "readInfo", "detectHardware", "checkModel"]

const watchdog = new RunawayWatchdog()
let model: EmbeddedModel
let vocabulary: Vocabulary
/** The ids of the method calls that are in progress and not cancelled. */
const activeCalls = new Set<number>()

function send(message: FromChild): void {
  if (process.connected) process.send?.(message, () => {})
}

/** An orderly exit would wait for llama.cpp's threads. */
function die(): void {
  process.kill(process.pid, "SIGKILL")
}

/** Watches the part of a call that blocks the event loop. */
function watched<Result>(id: number, work: () => Result): Result {
  const done = watchdog.watch("call", id)
  try {
    return work()
  } finally {
    done()
  }
}

async function callMethod(call: MethodCall, losses: Losses, isCancelled: () => boolean): Promise<unknown> {
  switch (call.method) {
    case "load":
      model = await EmbeddedModel.load(call.params, (warning) => send({ warning }))
      vocabulary = model.vocabulary
      return model.info()
    case "warmUp":
      await model.warmUp()
      return null
    case "loadVocabulary":
      vocabulary = (await loadWithoutWeights(call.params)).vocabulary
      return null
    case "readInfo":
      return readModelInfo(call.params)
    case "detectHardware":
      return detectHardware(call.params)
    case "checkModel":
      return checkModel(call.params)
    case "countTokens": {
      const prompts = model.requireGenerator().prompts(call.params, losses)
      return prompts.reduce((sum, { tokens }) => sum + tokens.length, 0)
    }
    case "render":
      return model.requireGenerator().prompts(call.params, losses)[0]?.text()
    case "tokenize": {
      const tokens = vocabulary.encode(call.params.text, call.params.special)
      return (call.params.opening ? vocabulary.withBos(tokens) : tokens).map((id) => ({
        id,
        piece: vocabulary.decode([id], [id]),
      }))
    }
    case "detokenize":
      checkTokens(call.params, vocabulary, "tokens")
      return vocabulary.decode(call.params)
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
  activeCalls.add(id)
  try {
    if (message.method === "generate") {
      const { params } = message
      const response: ResponseChannel = {
        written: params.written,
        write: (chunks, tokens) => reply({ chunks, tokens }),
        fail,
        onTrace: params.traced ? (trace) => send({ id, trace }) : undefined,
        watchToken: () => watchdog.watch("token", id),
      }
      return watched(id, () => model.requireGenerator().start(id, params, losses, response))
    }
    const call = () => callMethod(message, losses, () => !activeCalls.has(id))
    reply({ result: await (STARTING_METHODS.includes(message.method) ? call() : watched(id, call)) })
  } catch (error) {
    fail(error)
  } finally {
    activeCalls.delete(id)
  }
}

// The cache's files hold users' text, so only this user may read them.
process.umask(0o077)
process.on("message", (text: string) => handle(parseExactJson(text) as ToChild))
// A terminal's Ctrl-C reaches every process of its group. This one waits for the server to close it.
for (const signal of STOP_SIGNALS) process.on(signal, () => {})
process.on("disconnect", () => {
  setTimeout(die, ORPHAN_GRACE_MS)
  void Promise.resolve(model?.generator?.close()).finally(die)
})
