import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { providerAdapters } from "../../../adapters/registry.js"
import { fold } from "../../../adapters/stream/fold.js"
import { events } from "../../support/clients.js"
import { PROTOCOLS, TURNS } from "../../support/provider.js"
import { check, chunksOf, requestOf, steps, streamOf, unaryOf } from "../random-replies.js"

function read(protocol, body, sizes = [body.length]) {
  const parser = providerAdapters[protocol].createStreamParser(requestOf(protocol), { model: "m" })
  const chunks = []
  for (let [at, n] = [0, 0]; at < body.length; at += sizes[n++ % sizes.length])
    chunks.push(...parser.push(body.slice(at, at + sizes[n % sizes.length])))
  return fold([...chunks, ...parser.end()])
}

function summaryOf({ choices: [{ parts, finish }], usage }) {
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

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("parses a reply the same wherever the network splits it", () => {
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
          expect(summaryOf(read(protocol, body, lengths))).toEqual(summaryOf(read(protocol, body)))
        }
      }),
      60,
    )
  })

  test("writes all of a reply's content, streamed or unary", () => {
    check(
      fc.property(steps, (script) => {
        const chunks = chunksOf(script)
        expect(summaryOf(read(protocol, streamOf(protocol, chunks)))).toEqual(summaryOf(fold(chunks)))
        expect(summaryOf(read(protocol, JSON.stringify(unaryOf(protocol, chunks))))).toEqual(
          summaryOf(fold(chunks)),
        )
      }),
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
      const streamed = events(streamOf(protocol, chunksOf(script))).filter((event) => event !== "[DONE]")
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
