import { expect, test } from "vitest"
import { translate } from "../../../support/translate.js"
import { user } from "../../chat-messages.js"

test("Claude Code's billing line reaches only Anthropic, and its late system message stays in place", () => {
  const asked = {
    system: "x-anthropic-billing-header: cch=1\nRules",
    messages: [user("Hi"), { role: "system", content: "Note" }],
  }
  expect(translate("anthropic", "openai-chat", asked).body.messages).toEqual([
    { role: "system", content: "Rules" },
    ...asked.messages,
  ])
  expect(translate("anthropic", "gemini", asked).body.contents).toEqual([
    { role: "user", parts: [{ text: "Hi" }, { text: "Note" }] },
  ])
  expect(translate("anthropic", "anthropic", asked).body.system[0].text).toContain("billing")
})
