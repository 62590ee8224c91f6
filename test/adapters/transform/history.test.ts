import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { PROTOCOLS } from "../../support/provider.js"
import { translate } from "../../support/translate.js"
import { check, text } from "../random-replies.js"

describe.each(PROTOCOLS)("%s", (protocol) => {
  test("encodes earlier turns the same once a new one is added", () => {
    const turn = fc.record({
      content: text,
      id: fc.constantFrom("a", "b", "functions.f:0", "x".repeat(50)),
      name: fc.constantFrom("f", "a.b c"),
      note: fc.boolean(),
    })
    const messagesOf = (turns) =>
      turns.flatMap(({ content, id, name, note }) => [
        {
          role: "assistant",
          content,
          reasoning_content: content,
          tool_calls: [{ id, function: { name, arguments: "{}" } }],
        },
        { role: "tool", tool_call_id: id, content },
        ...(note ? [{ role: "system", content }] : []),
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
