import { expect, test } from "vitest"
import { translate } from "../../../support/translate.js"
import { tool, user } from "../../chat-messages.js"

test("Gemini's system instruction and tools are read in snake_case too, and its schemas become JSON Schema", () => {
  const upper = {
    type: "OBJECT",
    properties: {
      type: { type: "STRING", nullable: true },
      list: { type: "ARRAY", items: { type: "INTEGER" }, max_items: "2" },
    },
  }
  const lower = {
    type: "object",
    properties: {
      type: { type: ["string", "null"] },
      list: { type: "array", items: { type: "integer" }, maxItems: 2 },
    },
  }
  const { body } = translate("gemini", "openai-chat", {
    system_instruction: { parts: [{ text: "Rules" }] },
    contents: [{ parts: [{ text: "Hi" }] }],
    tools: {
      function_declarations: [
        { name: "a", parameters: upper },
        { name: "b", parameters_json_schema: lower },
      ],
    },
  })
  expect(body).toEqual({
    model: "m",
    messages: [{ role: "system", content: "Rules" }, user("Hi")],
    tools: [tool("a", lower), tool("b", lower)],
  })
})
