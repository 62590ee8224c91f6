import { expect, test } from "vitest"
import { translate } from "../../../../support/translate.js"
import { called, messages, PNG, result, user } from "../../../chat-messages.js"

test("max_completion_tokens beats max_tokens, and one stop becomes a list", () => {
  const { body } = translate("openai-chat", "anthropic", {
    messages,
    max_tokens: 5,
    max_completion_tokens: 9,
    stop: "END",
  })
  expect(body).toMatchObject({ max_tokens: 9, stop_sequences: ["END"] })
})

test("MLC-LLM's bare image URL, object arguments and schema as text are accepted", () => {
  const { body, lost } = translate("openai-chat", "gemini", {
    messages: [
      user([{ type: "image_url", image_url: `data:image/png;base64,${PNG}` }]),
      called("a", "f", { n: 1 }),
      result("a"),
    ],
    logprobs: false,
    top_logprobs: 0,
    response_format: { type: "json_object", schema: '{"type":"object"}' },
  })
  expect(body.contents.map(({ parts: [part] }) => part.inlineData ?? part.functionCall?.args)).toEqual([
    { mimeType: "image/png", data: PNG },
    { n: 1 },
    undefined,
  ])
  expect([body.generationConfig, lost]).toEqual([
    { responseMimeType: "application/json", responseJsonSchema: { type: "object" } },
    [],
  ])
})
