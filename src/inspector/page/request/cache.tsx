import { type ChangeObject, diffWordsWithSpace } from "diff"
import type { VNode } from "preact"
import type { CacheReport, PromptChange } from "../../api.js"
import { Pill, type Tone } from "../components/pill.js"
import { Section } from "../components/section.js"
import { linkTo } from "../route.js"

const OUTCOMES: Record<CacheReport["outcome"], { text: string; tone?: Tone }> = {
  hit: { text: "hit", tone: "good" },
  partial: { text: "partial hit", tone: "warn" },
  miss: { text: "miss", tone: "bad" },
  unknown: { text: "not reported" },
}

/** In characters. A common run this long ends the change. */
const IN_STEP = 16
/** In characters, on each side of the change. */
const CONTEXT = 100

/** The words that differ, and the text after them. Two texts that never agree again differ as a whole. */
function splitChange({ was, now }: PromptChange): { removed: string; added: string; after: string } {
  const pieces = diffWordsWithSpace(was, now)
  const isCommon = ({ added, removed }: ChangeObject<string>): boolean => !added && !removed
  const end = pieces.findIndex(
    (piece, at) => isCommon(piece) && (piece.value.length >= IN_STEP || at === pieces.length - 1),
  )
  if (end < 0) return { removed: was, added: now, after: "" }
  const textWithout = (side: "added" | "removed"): string =>
    pieces
      .slice(0, end)
      .filter((piece) => !piece[side])
      .map(({ value }) => value)
      .join("")
  return { removed: textWithout("added"), added: textWithout("removed"), after: pieces[end]?.value ?? "" }
}

function Change(change: PromptChange): VNode {
  const { removed, added, after } = splitChange(change)
  const before =
    change.before.length > CONTEXT ? `…${change.before.slice(-CONTEXT).toWellFormed()}` : change.before
  const sides = [
    { title: "Before", marked: <del>{removed}</del> },
    { title: "Now", marked: <ins>{added}</ins> },
  ]
  return (
    <div class="pair">
      {sides.map(({ title, marked }) => (
        <div key={title}>
          <p class="label">{title}</p>
          <p class="excerpt prose">
            {before}
            {marked}
            {after.length > CONTEXT ? `${after.slice(0, CONTEXT).toWellFormed()}…` : after}
          </p>
        </div>
      ))}
    </div>
  )
}

export function Cache({ outcome, fromDisk, verdict, change, comparedWith }: CacheReport): VNode {
  const { text, tone } = OUTCOMES[outcome]
  return (
    <Section
      title="Cache"
      aside={<Pill tone={tone}>{fromDisk && outcome !== "miss" ? `${text}, from disk` : text}</Pill>}
    >
      <p>
        {verdict}{" "}
        {change?.path && (
          <>
            The change is in <code>{change.path}</code>.{" "}
          </>
        )}
        {comparedWith && (
          <a href={linkTo({ view: "requests", id: comparedWith })}>Open the earlier request</a>
        )}
      </p>
      {change && <Change {...change} />}
    </Section>
  )
}
