import { expect, test } from "vitest"
import { compileTemplate } from "../../../src/engine/prompt/template.js"

function noNativeEngine() {
  throw new Error("llama.cpp is not loaded")
}

test.each([
  ["a string", "{{ m.content }}"],
  ["a list of parts", "{% for part in m.content %}{{ part.text }}{% endfor %}"],
])("a template that reads a message as %s shows its text", (_, content) => {
  const render = compileTemplate(`{% for m in messages %}[${content}]{% endfor %}`, {}, noNativeEngine)
  expect(render({ messages: [{ role: "user", content: "Hi" }] })).toBe("[Hi]")
})
