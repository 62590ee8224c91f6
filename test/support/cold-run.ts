import { Context } from "../../src/engine/llama/context.js"
import { CONSTANTS } from "../../src/engine/llama/structs.js"

const SIZE = 512

/**
 * Computes logits with no history: a whole text in one batch, in contexts of their own that share nothing with a
 * runner. The draft layers are driven as in `draft_mtp` of llama.cpp's common/speculative.cpp.
 */
export async function coldRunner({ model, draft, threads }) {
  const { width } = model.native
  const params = { n_ctx: SIZE, n_batch: SIZE, n_seq_max: 1, swa_full: true }
  const target = await Context.create(model.native, { params, threads })
  const ofLayers = { ctx_type: CONSTANTS.LLAMA_CONTEXT_TYPE_MTP, ctx_other: target.pointer }
  const layers =
    draft && (await Context.create(draft.native, { params: { ...params, ...ofLayers }, threads }))
  if (layers) target.keepHiddenStates("all")
  layers?.keepHiddenStates("outputs")
  let text: number[] = []
  /** For each position, the hidden state of the token before it. */
  let before: Float32Array[] = []

  return {
    /** Reads a text, and gives the logits after each token. The draft layers get a wrong state at `spoiled`. */
    async read(tokens, spoiled = -1) {
      const entry = { sequenceId: 0, position: 0, tokens }
      text = tokens
      target.memory.remove(0)
      const [rows] = await target.decode([{ ...entry, outputs: tokens.length }])
      const logits = rows.map((row) => row.all().slice())
      if (!layers) return logits
      const states = target.hiddenStates(tokens.length).slice()
      before = [
        new Float32Array(width),
        ...tokens.map((_, at) => states.subarray(at * width, (at + 1) * width)),
      ]
      if (draft.sharesCache) return logits
      layers.memory.remove(0)
      const hiddenStates = before.map((state, at) => (at === spoiled ? before[0] : state))
      await layers.decode([{ ...entry, outputs: 0, hiddenStates }])
      return logits
    },

    /**
     * The draft layers' logits when the model has evaluated `length` tokens of that text: after the next token, and
     * after each of their `guesses` but the last. It forgets the rest of the text, so call it for the longest first.
     */
    async draft(length, guesses) {
      ;(draft.sharesCache ? target : layers).memory.remove(0, length)
      const logits = []
      let state = before[length]
      for (const [ahead, token] of [text[length], ...guesses.slice(0, -1)].entries()) {
        const position = draft.sharesCache ? length : length + ahead
        const [[row]] = await layers.decode([
          { sequenceId: 0, position, tokens: [token], outputs: 1, hiddenStates: [state] },
        ])
        logits.push(row.all().slice())
        state = layers.hiddenStates(1).slice()
      }
      return logits
    },
  }
}
