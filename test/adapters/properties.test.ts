import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { openCall } from "../../adapters/seals/call-capsule.js"
import { openCapsule } from "../../adapters/seals/capsule.js"
import { fold } from "../../adapters/stream/fold.js"
import { ReplyWriter } from "../../adapters/stream/reply-writer.js"
import { events } from "../support/clients.js"
import { PROTOCOLS, TURNS } from "../support/provider.js"
import { translate } from "../support/translate.js"

const check = (property, numRuns = 150) => fc.assert(property, { seed: 20, numRuns })
const context = () => ({ losses: new Losses() })
const requestOf = (protocol) => ({
  protocol,
  model: "m",
  messages: [],
  tools: [],
  settings: {},
  delivery: { stream: true, includeUsage: true },
})

const text = fc.oneof(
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
const steps = fc.array(step, { maxLength: 6 })

/** A reply's chunks. An interleaved call gets the rest of its arguments only after everything else. */
function chunksOf(script) {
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

function streamOf(protocol, chunks) {
  const formatter = providerAdapters[protocol].createStreamFormatter(requestOf(protocol), context())
  return chunks.map((chunk) => formatter.formatStreamChunk(chunk)).join("") + formatter.formatStreamEnd()
}

const unaryOf = (protocol, chunks) =>
  providerAdapters[protocol].formatResponse(fold(chunks), requestOf(protocol), context())

function read(protocol, body, sizes = [body.length]) {
  const parser = providerAdapters[protocol].createStreamParser(requestOf(protocol), { model: "m" })
  const chunks = []
  for (let [at, n] = [0, 0]; at < body.length; at += sizes[n++ % sizes.length])
    chunks.push(...parser.push(body.slice(at, at + sizes[n % sizes.length])))
  return fold([...chunks, ...parser.end()])
}

function gist({ choices: [{ parts, finish }], usage }) {
  const of = (type) => parts.filter((part) => part.type === type)
  return {
    text: of("text")
      .map((part) => part.text)
      .join(""),
    thinking: of("reasoning")
      .map((part) => part.text)
      .join(""),
    calls: of("tool-call").map((part) => JSON.parse(part.arguments)),
    finish: finish.reason,
    usage: [usage.inputTokens, usage.outputTokens],
  }
}

/** A unary reply as the history that its client sends next. */
const ECHO = {
  "openai-chat": ({ choices: [{ message }] }) => ({ messages: [message] }),
  "openai-responses": ({ output }) => ({ input: [{ role: "user", content: "Hi" }, ...output] }),
  anthropic: ({ content }) => ({ messages: [{ role: "assistant", content }] }),
  gemini: ({ candidates: [{ content }] }) => ({ contents: [content] }),
  ollama: ({ message }) => ({ messages: [message] }),
}

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("is read the same however its bytes are cut", () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 9 })
    check(
      fc.property(steps, sizes, (script, lengths) => {
        const stream = streamOf(protocol, chunksOf(script))
        for (const body of [
          TURNS[protocol],
          stream,
          stream.replaceAll("\n", "\r\n"),
          JSON.stringify(unaryOf(protocol, chunksOf(script)), null, 1),
        ]) {
          expect(gist(read(protocol, body, lengths))).toEqual(gist(read(protocol, body)))
        }
      }),
      60,
    )
  })

  test("says the same streamed as whole, and all that it was given", () => {
    check(
      fc.property(steps, (script) => {
        const chunks = chunksOf(script)
        expect(gist(read(protocol, streamOf(protocol, chunks)))).toEqual(gist(fold(chunks)))
        expect(gist(read(protocol, JSON.stringify(unaryOf(protocol, chunks))))).toEqual(gist(fold(chunks)))
      }),
    )
  })

  test("brings seals back byte for byte, on the parts that they were issued for", () => {
    // Chat and Ollama keep what a tool loop needs: the seals of calls, and of the thinking before them.
    const onlyLoops = protocol === "openai-chat" || protocol === "ollama"
    const sealsIn = (parts) =>
      parts
        .slice(0, onlyLoops ? parts.findLastIndex(({ type }) => type === "tool-call") + 1 : undefined)
        .filter(({ seal, type }) => seal && !(onlyLoops && type === "text"))
        .map(({ type, seal: { issuer, kind, data }, text, arguments: json }) => [
          type,
          issuer,
          kind,
          data,
          type === "text" ? "" : (text ?? json),
        ])
    check(
      fc.property(steps, (script) => {
        const chunks = chunksOf(script)
        const history = JSON.parse(JSON.stringify(ECHO[protocol](unaryOf(protocol, chunks))))
        const { messages } = providerAdapters[protocol].parseRequest({ body: history }, new Losses())
        expect(sealsIn(messages.at(-1).parts).filter(([, , , data]) => data)).toEqual(
          sealsIn(fold(chunks).choices[0].parts),
        )
      }),
      400,
    )
  })

  test("encodes earlier turns the same once a new one is added", () => {
    const turn = fc.record({
      said: text,
      id: fc.constantFrom("a", "b", "functions.f:0", "x".repeat(50)),
      name: fc.constantFrom("f", "a.b c"),
      note: fc.boolean(),
    })
    const messagesOf = (turns) =>
      turns.flatMap(({ said, id, name, note }) => [
        {
          role: "assistant",
          content: said,
          reasoning_content: said,
          tool_calls: [{ id, function: { name, arguments: "{}" } }],
        },
        { role: "tool", tool_call_id: id, content: said },
        ...(note ? [{ role: "system", content: said }] : []),
      ])
    check(
      fc.property(
        fc.array(turn, { minLength: 2, maxLength: 6 }),
        fc.constantFrom(undefined, "mistral"),
        (turns, preset) => {
          const [before, after] = [turns.slice(0, -1), turns].map((some) => {
            const { messages, input, contents, ...rest } = translate(
              "openai-chat",
              protocol,
              { messages: [{ role: "user", content: "Hi" }, ...messagesOf(some)] },
              preset,
            ).body
            return { list: messages ?? input ?? contents, rest }
          })
          expect({ list: after.list.slice(0, before.list.length), rest: after.rest }).toEqual(before)
        },
      ),
    )
  })
})

test.each([
  [
    "anthropic",
    /^message_start( content_block_start:(\d+)( content_block_delta:\2)+ content_block_stop:\2)* message_delta message_stop$/,
    "index",
  ],
  [
    "openai-responses",
    /^response.created response.in_progress( response.output_item.added:(\d+)( (?!response.output_item)\S+:\2)* response.output_item.done:\2)* response.completed$/,
    "output_index",
  ],
])("any interleaving gives %s a legal order of events", (protocol, order, key) => {
  check(
    fc.property(steps, (script) => {
      const streamed = events(streamOf(protocol, chunksOf(script)))
      expect(streamed.map((event) => event.type + (key in event ? `:${event[key]}` : "")).join(" ")).toMatch(
        order,
      )
      const started = streamed
        .filter(({ type }) => /block_start|item.added/.test(type))
        .map((event) => event[key])
      expect(started).toEqual([...started.keys()])
      if (key === "output_index")
        expect(streamed.map((event) => event.sequence_number)).toEqual([...streamed.keys()])
    }),
  )
})

test("a capsule of format 1 opens, as clients hold it, and a damaged one is never taken for a seal", () => {
  const contents = {
    before: [{ text: "é?>>", seal: { issuer: "anthropic", kind: "signature", data: "abc" } }],
  }
  const packed = `DGM1${Buffer.from(JSON.stringify(contents)).toString("base64")}`
  expect(
    openCapsule(
      "DGM1eyJzZWFsIjp7Imlzc3VlciI6Imdvb2dsZSIsImtpbmQiOiJ0aG91Z2h0IiwiZGF0YSI6IngifSwib24iOiJjYWxsIn0=",
    ),
  ).toEqual({
    seal: { issuer: "google", kind: "thought", data: "x" },
    on: "call",
  })
  expect(openCapsule(Buffer.from(packed, "base64").toString("base64url"))).toEqual(contents)
  expect(openCall(`toolu_1__${packed}`, undefined)).toEqual(contents)
  expect(openCapsule(packed.slice(0, 30))).toEqual({})
})
