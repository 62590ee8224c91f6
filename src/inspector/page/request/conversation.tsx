import type { VNode } from "preact"
import { useState } from "preact/hooks"
import type { RequestSummary, Turn } from "../../api.js"
import { AnswerView, Parts } from "../components/parts.js"
import { plural } from "../format.js"

/** An agent's history has hundreds of turns, and its start and its end are what people look for. */
const SHOWN = { first: 3, last: 12, more: 100 }

function TurnView({ role, path, parts }: Turn): VNode {
  return (
    <li class={`turn stack ${role}`}>
      <p class="label">
        <strong>{role}</strong> {path !== role && <code>{path}</code>}
      </p>
      <Parts parts={parts} folded />
    </li>
  )
}

export function ConversationView({ turns, summary }: { turns: Turn[]; summary: RequestSummary }): VNode {
  const [first, setFirst] = useState(SHOWN.first)
  if (turns.length === 0)
    return <p class="empty">This request has no conversation that could be read. See its raw body.</p>
  const hidden = Math.max(0, turns.length - first - SHOWN.last)
  const views = turns.map((turn, at) => <TurnView key={at} {...turn} />)
  return (
    <ol class="stack turns" aria-label="Conversation">
      {views.slice(0, first)}
      {hidden > 0 && (
        <li key="more">
          <button type="button" class="quiet" onClick={() => setFirst(first + SHOWN.more)}>
            Show {hidden > SHOWN.more && `${SHOWN.more} of `}
            {plural(hidden, "more turn")}
          </button>
        </li>
      )}
      {views.slice(first + hidden)}
      {summary.reply.length > 0 && (
        <li key="answer" class="turn stack answer">
          <p class="label">
            <strong>answer</strong>
          </p>
          <AnswerView {...summary} />
        </li>
      )}
    </ol>
  )
}
