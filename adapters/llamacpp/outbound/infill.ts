import { invalid } from "../../internal/errors.js"
import type { FinishReason } from "../../internal/response.js"
import { completionsCodec } from "../../openai/completions/outbound/write-request.js"
import { readUsage, type Timings } from "../../openai/shared/usage.js"
import type { Codec } from "../../provider.js"
import { readLogprobs } from "../../shared/logprobs.js"
import { textInputs } from "../../transform/raw-prompt.js"
import { omit, unlessBlank } from "../../util/json.js"
import type { Answer } from "../types.js"

/** The fields of the completions route that `/infill` names differently, or lacks. */
const COMPLETION_FIELDS = ["prompt", "suffix", "echo", "max_tokens", "logprobs", "n", "stream_options"]

const FINISH_REASONS: Record<Answer["stop_type"], FinishReason> = {
  eos: "stop",
  word: "stop",
  limit: "length",
}

const writeRequest: Codec["writeRequest"] = (request, target, losses) => {
  const { inputs = [], suffix, echo, files = [] } = request.prompt ?? {}
  const [prefix, ...others] = textInputs(inputs, "prompt")
  if (others.length > 0) throw invalid("prompt", "with a suffix, this provider takes one prompt a request")
  if (echo) losses.add("echo", "dropped", "unsupported-setting")
  const { maxTokens, logprobs } = request.settings
  const { path, body } = completionsCodec.writeRequest(request, target, losses)
  return {
    path,
    body: {
      ...omit(body, COMPLETION_FIELDS),
      input_prefix: prefix,
      input_suffix: suffix,
      input_extra: unlessBlank(files.map(({ name, text }) => ({ filename: name, text }))),
      n_predict: maxTokens,
      n_probs: logprobs === undefined ? undefined : Math.max(1, logprobs),
      n_indent: request.delivery.leastIndent,
    },
  }
}

const createEventReader: Codec["createEventReader"] = (reply) => ({
  read(event) {
    const wire = event as Partial<Omit<Answer, "timings">> & { timings?: Timings }
    const choice = reply.choice()
    choice.addLogprobs(readLogprobs(wire.completion_probabilities))
    choice.write("text", wire.content)
    const reason = wire.stop && wire.stop_type && FINISH_REASONS[wire.stop_type]
    if (!reason) return
    choice.finish = { reason, stopSequence: unlessBlank(wire.stopping_word) }
    const counts = { prompt_tokens: wire.tokens_evaluated, completion_tokens: wire.tokens_predicted }
    reply.usage = readUsage(counts, wire.timings)
    reply.end()
  },
})

/** llama-server's route for filling in the middle. Its completions route ignores a `suffix`. */
export const infillCodec: Codec = {
  rules: (target, request) => ({ ...completionsCodec.rules(target, request), max_choices: 1 }),
  writeRequest,
  createEventReader,
}
