import fc from "fast-check"
import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { fold } from "../../adapters/stream/fold.js"
import { ReplyWriter } from "../../adapters/stream/reply-writer.js"

// Seeded random replies for the property tests, and each protocol's way of writing them.

export const check = (property, numRuns = 150) => fc.assert(property, { seed: 20, numRuns })
const context = () => ({ losses: new Losses() })
export const requestOf = (protocol) => ({
  protocol,
  model: "m",
  messages: [],
  tools: [],
  settings: {},
  delivery: { stream: true, includeUsage: true },
})

export const text = fc.oneof(
  fc.string({ unit: "grapheme", minLength: 1, maxLength: 6 }),
  fc.constantFrom('"}\\', "\n\n", "data: {", "[DONE]"),
)
const seal = fc.record({
  issuer: fc.constantFrom("anthropic", "google", "openai", "other"),
  kind: fc.constantFrom("signature", "encrypted", "thought"),
  data: fc.oneof(fc.base64String({ minLength: 4 }), text),
})
const step = fc.oneof(
  fc.record({
    type: fc.constantFrom("text", "reasoning"),
    pieces: fc.array(text, { minLength: 1, maxLength: 3 }),
    seal: fc.option(seal, { nil: undefined }),
  }),
  fc.record({
    type: fc.constant("call"),
    value: text,
    interleaved: fc.boolean(),
    seal: fc.option(seal, { nil: undefined }),
  }),
)
export const steps = fc.array(step, { maxLength: 6 })

/** A reply's chunks. An interleaved call gets the rest of its arguments only after everything else. */
export function chunksOf(script) {
  const reply = new ReplyWriter(requestOf(""), { toolName: /./ })
  const choice = reply.choice()
  const later = []
  for (const [at, { type, pieces, value, seal, interleaved }] of script.entries()) {
    if (type === "call") {
      const open = choice.openCall({ id: `c${at}`, name: "f", seal })
      choice.append(open, '{"v":')
      const finish = () => choice.append(open, `${JSON.stringify(value)}}`)
      if (interleaved) later.push(finish)
      else finish()
      continue
    }
    for (const piece of pieces) choice.write(type, piece)
    if (seal) choice.seal(type, seal)
  }
  for (const finish of later) finish()
  reply.usage = { inputTokens: 9, outputTokens: 4 }
  reply.end()
  return reply.take()
}

export function streamOf(protocol, chunks) {
  const formatter = providerAdapters[protocol].createStreamFormatter(requestOf(protocol), context())
  return chunks.map((chunk) => formatter.formatStreamChunk(chunk)).join("") + formatter.formatStreamEnd()
}

export const unaryOf = (protocol, chunks) =>
  providerAdapters[protocol].formatResponse(fold(chunks), requestOf(protocol), context())
