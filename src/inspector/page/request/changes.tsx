import type { VNode } from "preact"
import { useMemo } from "preact/hooks"
import { tryParse } from "../../../../adapters/util/json.js"
import type { RequestBodies, Turn } from "../../api.js"
import type { Leaf } from "../../leaves.js"
import { Pill, type Tone } from "../components/pill.js"
import { type Column, Table } from "../components/table.js"
import { Scroller } from "../components/text.js"
import { plural, whole } from "../format.js"
import { type BodyChange, diffBodies } from "./diff-bodies.js"

const TONES: Record<BodyChange["kind"], Tone | undefined> = {
  removed: "bad",
  changed: "warn",
  added: "good",
  moved: undefined,
}
const MOST_ROWS = 300
/** In characters: of a value, of a message within a prompt, and of what a template adds in one place. */
const LONGEST = { value: 120, message: 160, addition: 20_000 }

function shortened(text: string, length: number): string {
  if (text.length <= length) return text
  return `${text.slice(0, length / 2)} … ${text.slice(-length / 2)}`.toWellFormed()
}

function Field({ leaf }: { leaf?: Leaf }): VNode {
  if (!leaf) return <span class="muted">–</span>
  return (
    <div>
      <code>{shortened(leaf.path, LONGEST.value)}</code>
      <p class="note prose">{shortened(JSON.stringify(leaf.value), LONGEST.value)}</p>
    </div>
  )
}

const COLUMNS: Column<BodyChange>[] = [
  {
    title: "Change",
    cell: ({ kind, count }) => (
      <div>
        <Pill tone={TONES[kind]}>{kind}</Pill>
        {count > 1 && <p class="note">and {whole(count - 1)} alike</p>}
      </div>
    ),
  },
  { title: "The client sent", cell: ({ was }) => <Field leaf={was} /> },
  { title: "The provider got", cell: ({ now }) => <Field leaf={now} /> },
]

function RequestChanges({ received, sent }: { received: string; sent: string }): VNode {
  const changes = useMemo(() => {
    const [was, now] = [tryParse(received), tryParse(sent)]
    return was && now ? diffBodies(was, now) : undefined
  }, [received, sent])
  if (!changes)
    return <p class="empty">These bodies were too long to keep whole, so they cannot be compared.</p>
  if (changes.length === 0) return <p class="empty">The provider got the same values that the client sent.</p>
  return (
    <>
      <Table label="Changes" columns={COLUMNS} rows={changes.slice(0, MOST_ROWS)} />
      {changes.length > MOST_ROWS && (
        <p class="note">And {plural(changes.length - MOST_ROWS, "more change")}.</p>
      )}
    </>
  )
}

/** Finds the client's texts in a rendered prompt. What lies between them is the template's. */
function markAdditions(prompt: string, turns: Turn[]): (VNode | string)[] {
  const pieces: (VNode | string)[] = []
  let from = 0
  function addUpTo(to: number): void {
    if (to > from) pieces.push(<ins>{shortened(prompt.slice(from, to), LONGEST.addition)}</ins>)
  }
  for (const part of turns.flatMap(({ role, parts }) => (role === "tools" ? [] : parts))) {
    // Many templates trim a message.
    const text = prompt.includes(part.text, from) ? part.text : part.text.trim()
    const at = text ? prompt.indexOf(text, from) : -1
    if (at < 0) continue
    addUpTo(at)
    pieces.push(shortened(text, LONGEST.message))
    from = at + text.length
  }
  addUpTo(prompt.length)
  return pieces
}

function PromptChanges({ prompt, turns }: { prompt: string; turns: Turn[] }): VNode {
  const pieces = useMemo(() => markAdditions(prompt, turns), [prompt, turns])
  return (
    <>
      <p class="muted">
        The model read this prompt. What its chat template added is marked, and long messages are shortened.
      </p>
      <Scroller label="The prompt">
        <p class="text code">{pieces}</p>
      </Scroller>
    </>
  )
}

export function Changes({ received, sent, conversation }: RequestBodies): VNode {
  if (!sent) return <p class="empty">No backend was sent a prompt or a body.</p>
  if (sent.kind === "prompt") return <PromptChanges prompt={sent.text} turns={conversation} />
  return <RequestChanges received={received} sent={sent.text} />
}
