import type { VNode } from "preact"
import { useMemo, useState } from "preact/hooks"
import type { RequestBodies } from "../../api.js"
import { CopyButton } from "../components/copy-button.js"
import { Scroller, Text } from "../components/text.js"
import { indented } from "../format.js"

interface BodyProps {
  title: string
  note?: string
  text: string
  indent: boolean
}

function Body({ title, note, text, indent }: BodyProps): VNode {
  const shown = useMemo(() => (indent ? indented(text) : text), [text, indent])
  return (
    <div class="stack body">
      <header>
        <h3>{title}</h3>
        <CopyButton label={`Copy what ${title.toLowerCase()}`} text={() => text} />
      </header>
      <p class="note">{note}</p>
      <Scroller label={title}>
        <Text text={shown} code />
      </Scroller>
    </div>
  )
}

export function RawBodies({ received, sent, target }: RequestBodies & { target: string }): VNode {
  const [indent, setIndent] = useState(true)
  if (!received)
    return <p class="empty">This request had no body, or was refused before its body was read.</p>
  const isPrompt = sent?.kind === "prompt"
  return (
    <>
      <label class="check">
        <input type="checkbox" checked={indent} onChange={() => setIndent(!indent)} /> Indent JSON
      </label>
      <div class="pair">
        <Body title="The client sent" note={target} text={received} indent={indent} />
        {sent && (
          <Body
            title="The backend got"
            note={isPrompt ? "the rendered prompt" : sent.path}
            text={sent.text}
            indent={indent && !isPrompt}
          />
        )}
      </div>
    </>
  )
}
