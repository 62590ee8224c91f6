import fc from "fast-check"
import { expect, test } from "vitest"
import { Losses } from "../../../adapters/internal/losses.js"
import { providerAdapters } from "../../../adapters/registry.js"
import { transformRequest } from "../../../adapters/transform/index.js"
import { TEXT_ONLY } from "../../../adapters/transform/quirks.js"
import { called, result, user } from "../chat-messages.js"
import { check } from "../random-replies.js"

const system = (content) => ({ role: "system", content })
const assistant = (content) => ({ role: "assistant", content })
const INTERRUPTED = "The call was interrupted, and has no result."

function show(part) {
  if (part.type === "tool-call") return `call ${part.id}`
  return part.type === "tool-result" ? `${part.callId}=${part.content.map(show).join("")}` : part.text
}

/** The repaired history as one line for each part, and the paths that were reported. */
function repair(messages, rules) {
  const losses = new Losses()
  const request = providerAdapters["openai-chat"].parseRequest({ body: { messages } }, losses)
  const model = { ...TEXT_ONLY, protocol: "test", issuer: "test", ...rules }
  const repaired = transformRequest(request, model, losses).messages
  return {
    repaired,
    lines: repaired.flatMap(({ role, parts }) => parts.map((part) => `${role}: ${show(part)}`)),
    lost: losses.list().map(({ path }) => path),
  }
}

test.each([
  [
    "a message between a call and its result moves after the result",
    { paired_calls: true, adjacent_results: true },
    [called("a", "f"), user("Wait"), result("a", "A")],
    ["assistant: call a", "user: a=A", "user: Wait"],
    ["messages[1]"],
  ],
  [
    "that message stays where results may come later",
    { paired_calls: true },
    [called("a", "f"), user("Wait"), result("a", "A")],
    ["assistant: call a", "user: Wait", "user: a=A"],
    [],
  ],
  [
    "a call that was never answered gets a result",
    { paired_calls: true },
    [called("a", "f"), user("Stop")],
    ["assistant: call a", `user: a=${INTERRUPTED}`, "user: Stop"],
    ["messages[0].tool_call"],
  ],
  [
    "a result without a call, or a second one, becomes user text",
    { paired_calls: true, adjacent_results: true },
    [called("a", "f"), result("a", "A"), result("a", "Again")],
    ["assistant: call a", "user: a=A", "user: Result of tool call a:", "user: Again"],
    ["messages[2].tool_result"],
  ],
  [
    "parallel calls in separate messages are one turn",
    { paired_calls: true, adjacent_results: true },
    [called("a", "f"), called("b", "f"), result("a", "A"), result("b", "B")],
    ["assistant: call a", "assistant: call b", "user: a=A", "user: b=B"],
    [],
  ],
  [
    "blank text is dropped, and the user's turn is kept",
    { blank_text: false },
    [system(" "), user("Hi"), assistant("\n"), user("")],
    ["user: Hi", "user: (empty message)"],
    ["messages[3]"],
  ],
  [
    "a system prompt alone gets a user turn",
    { user_first: true },
    [system("Rules")],
    ["system: Rules", "user: Begin."],
    ["messages"],
  ],
  [
    "the assistant speaks between a result and the user",
    { user_after_result: false, late_system: false },
    [called("a", "f"), result("a", "A"), system("Note"), user("More")],
    ["assistant: call a", "user: a=A", "assistant: Noted.", "user: Note", "user: More"],
    ["messages[2]", "messages[2]"],
  ],
  [
    "a last message from the assistant is followed by a request to continue",
    { prefill: false },
    [user("Hi"), assistant("Once")],
    ["user: Hi", "assistant: Once", expect.stringMatching(/^user: Continue/)],
    ["messages[1]"],
  ],
])("%s", (_, rules, messages, lines, lost) => {
  expect(repair(messages, rules)).toMatchObject({ lines, lost })
})

const STRICTEST = {
  paired_calls: true,
  adjacent_results: true,
  blank_text: false,
  one_system: true,
  user_first: true,
  user_after_result: false,
  late_system: false,
  alternate_roles: true,
}

/** Any order of messages. Each has a text of its own, so that it can be found again. */
const histories = fc
  .array(fc.tuple(fc.nat(5), fc.constantFrom("a", "b")), { minLength: 1, maxLength: 10 })
  .map((picks) =>
    picks.map(([kind, id], at) => {
      const text = `<${at}>`
      const call = { ...called(id, "f"), content: text }
      return [system(text), user(text), assistant(text), call, result(id, text), user(" ")][kind]
    }),
  )

test("any history becomes one that the strictest template takes, and keeps all its text", () => {
  const letter = ({ role, parts }) => {
    const calls = parts.filter(({ type }) => type === "tool-call")
    if (calls.length > 0) return `C${"(".repeat(calls.length)}`
    return parts.every(({ type }) => type === "tool-result") ? ")".repeat(parts.length) : role[0]
  }
  check(
    fc.property(histories, (messages) => {
      const { repaired, lines } = repair(messages, STRICTEST)
      let shape = repaired.map(letter).join("")
      while (shape.includes("()")) shape = shape.replace("()", "")
      expect(shape).toMatch(/^s?uC*(auC*)*a?$/)
      for (const { content } of messages) expect(lines.join()).toContain(content.trim())
    }),
  )
})

test("a reply and whatever follows it never change how the turns before it were repaired", () => {
  check(
    fc.property(histories, histories, (before, more) => {
      fc.pre(before.at(-1).role !== "assistant")
      const { lines } = repair(before, STRICTEST)
      const longer = repair([...before, assistant("Reply"), ...more], STRICTEST).lines
      expect(longer.slice(0, lines.length)).toEqual(lines)
    }),
  )
})
