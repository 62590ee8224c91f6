import type { VNode } from "preact"
import type { RequestSummary } from "../../api.js"
import { StatusPill } from "../components/pill.js"
import { Section } from "../components/section.js"
import { duration } from "../format.js"

export function Attempts({ attempts, lastAttempt }: RequestSummary): VNode {
  return (
    <Section title="Tries">
      <ol class="stack items">
        {[...attempts, ...(lastAttempt ? [lastAttempt] : [])].map(
          ({ backend, status, ms, error, next }, at) => (
            <li key={at}>
              <StatusPill status={status} />
              <div>
                <p>
                  <code>{backend}</code> <span class="muted unbroken">{duration(ms)}</span>
                </p>
                {error && <p class="prose">{error}</p>}
                {next && <p class="note">Dragoman {next}.</p>}
              </div>
            </li>
          ),
        )}
      </ol>
    </Section>
  )
}
