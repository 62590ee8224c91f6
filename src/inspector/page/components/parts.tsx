import type { VNode } from "preact"
import { useMemo, useState } from "preact/hooks"
import type { PartView, ReplyPart, RequestSummary } from "../../api.js"
import { indented, whole } from "../format.js"
import { Text } from "./text.js"

/** Plain text needs no title. */
const TITLES: Record<string, string> = {
  text: "",
  reasoning: "Thinking",
  "tool-call": "Tool call",
  "tool-result": "Tool result",
  "tool-error": "Tool error",
  native: "Block",
}

const FINISHES = {
  stop: "The model ended its answer.",
  length: "The answer was cut off at the token limit.",
  "tool-calls": "The model stopped to call a tool.",
  "content-filter": "A content filter ended the answer.",
}

/** A part of a prompt with more characters than this is shown collapsed. */
const PREVIEW = 800

function Part({ type, name, text, folded }: PartView & { folded: boolean }): VNode {
  const [isOpen, setOpen] = useState(false)
  const isLong = folded && text.length > PREVIEW
  const full = useMemo(() => (type === "tool-call" ? indented(text) : text), [type, text])
  const title = TITLES[type] ?? type
  return (
    <div class={`part ${type}`}>
      {title && (
        <p class="label">
          {title} {name && <code>{name}</code>}
        </p>
      )}
      <Text
        text={isLong && !isOpen ? `${full.slice(0, PREVIEW).toWellFormed()}…` : full}
        code={type.startsWith("tool-")}
      />
      {isLong && (
        <button type="button" class="quiet small" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? "Show less" : `Show all ${whole(text.length)} characters`}
        </button>
      )}
    </div>
  )
}

export function Parts({ parts, folded = false }: { parts: PartView[]; folded?: boolean }): VNode {
  return (
    <>
      {parts.map((part, at) => (
        <Part key={at} {...part} folded={folded} />
      ))}
    </>
  )
}

/** A signature can split a text in two, and the page shows it as one. */
function mergeAdjacent(parts: ReplyPart[]): PartView[] {
  const merged: PartView[] = []
  for (const part of parts.filter(({ text, name }) => text || name)) {
    const last = merged.at(-1)
    if (last?.type === part.type && !part.name) last.text += part.text
    else merged.push({ ...part })
  }
  return merged
}

function describeFinish({ reason, stopSequence }: RequestSummary["finishes"][number]): string {
  return stopSequence
    ? `The answer ended at the stop sequence ${JSON.stringify(stopSequence)}.`
    : FINISHES[reason]
}

/** Each choice of an answer, and why it ended. */
export function AnswerView({ reply, finishes }: Pick<RequestSummary, "reply" | "finishes">): VNode {
  const numbers = [...reply.map(({ choice }) => choice), ...Object.keys(finishes).map(Number)]
  const choices = [...new Set(numbers)].sort((a, b) => a - b)
  return (
    <div class="pair">
      {choices.map((choice) => (
        <div key={choice} class="choice stack">
          {choices.length > 1 && <p class="label">Choice {choice + 1}</p>}
          <Parts parts={mergeAdjacent(reply.filter((part) => part.choice === choice))} />
          {finishes[choice] && <p class="note">{describeFinish(finishes[choice])}</p>}
        </div>
      ))}
    </div>
  )
}
