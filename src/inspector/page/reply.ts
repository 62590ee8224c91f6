import type { ReplyPart } from "../api.js"
import { h } from "./dom.js"
import { indented } from "./format.js"

const TITLES: Record<string, string> = {
  reasoning: "Thinking",
  text: "Reply",
  "tool-call": "Tool call",
  refusal: "Refusal",
}

/** Merges neighbouring parts of one type. A signature can split a text in two, and the page shows it as one. */
function mergeAdjacent(parts: ReplyPart[]): ReplyPart[] {
  const whole: ReplyPart[] = []
  for (const part of parts.filter(({ type, text }) => text || type === "tool-call")) {
    const last = whole.at(-1)
    if (last?.type === part.type && part.type !== "tool-call") last.text += part.text
    else whole.push({ ...part })
  }
  return whole
}

export function replyParts(parts: ReplyPart[]): HTMLElement[] {
  return mergeAdjacent(parts).map(({ type, name, text }) =>
    h(
      "div",
      { class: `part ${type}` },
      h("h4", {}, TITLES[type] ?? type, name !== undefined && h("code", {}, name)),
      h("p", {}, type === "tool-call" ? indented(text) : text),
    ),
  )
}
