import type { VNode } from "preact"
import type { Loss, LossAction } from "../../../../adapters/internal/losses.js"
import { Pill, type Tone } from "../components/pill.js"
import { Section } from "../components/section.js"
import { whole } from "../format.js"
import { type Explanation, explainLoss } from "./explain-loss.js"

const TONES: Record<LossAction, Tone | undefined> = { dropped: "bad", changed: "warn", ignored: undefined }
const ORDER = Object.keys(TONES)
const PATHS_NAMED = 4

interface Group extends Explanation, Omit<Loss, "path"> {
  paths: string[]
}

/** A long history has the same loss in every turn, and one explanation does for all. */
function groupLosses(losses: Loss[]): Group[] {
  const groups = new Map<string, Group>()
  for (const loss of losses) {
    const explanation = explainLoss(loss)
    const key = JSON.stringify([loss.code, explanation])
    const group = groups.get(key) ?? { ...explanation, code: loss.code, action: loss.action, paths: [] }
    group.paths.push(loss.path)
    groups.set(key, group)
  }
  return [...groups.values()].sort((a, b) => ORDER.indexOf(a.action) - ORDER.indexOf(b.action))
}

function LossItem({ action, code, paths, why, effect, remedy }: Group): VNode {
  return (
    <li>
      {code === "learnt" ? <Pill>learnt</Pill> : <Pill tone={TONES[action]}>{action}</Pill>}
      <div>
        <p>
          <code>{paths.slice(0, PATHS_NAMED).join(", ")}</code>
          {paths.length > PATHS_NAMED && ` and ${whole(paths.length - PATHS_NAMED)} more`}{" "}
          <span class="note">{code}</span>
        </p>
        <p>
          {why} {effect} <span class="muted">{remedy}</span>
        </p>
      </div>
    </li>
  )
}

export function LossesView({ losses }: { losses: Loss[] }): VNode {
  const groups = groupLosses(losses)
  const sections = {
    "Repaired or learnt": groups.filter(({ isRepair }) => isRepair),
    Losses: groups.filter(({ isRepair }) => !isRepair),
  }
  return (
    <>
      {Object.entries(sections)
        .filter(([, items]) => items.length > 0)
        .map(([title, items]) => (
          <Section key={title} title={title}>
            <ul class="stack items">
              {items.map((group, at) => (
                <LossItem key={at} {...group} />
              ))}
            </ul>
          </Section>
        ))}
    </>
  )
}
