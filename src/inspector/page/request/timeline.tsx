import type { VNode } from "preact"
import type { RequestSummary, Span } from "../../api.js"
import { Section } from "../components/section.js"
import { duration, percent, whole } from "../format.js"

const TITLES: Record<Span["phase"], string> = {
  receive: "Receive",
  prepare: "Prepare",
  queue: "Queue",
  load: "Load the model",
  cache: "Restore the cache",
  prefill: "Prefill",
  decode: "Decode",
  wait: "Wait for the provider",
  stream: "Stream",
  search: "Search the web",
  failed: "Failed try",
  backoff: "Wait to retry",
}

/** These are shown however short they were. Any other must have taken some of the time. */
const ALWAYS_SHOWN: Span["phase"][] = ["prefill", "decode", "failed", "load"]
const LEAST_SHOWN = { ms: 2, share: 0.005 }

function detailOf({ phase }: Span, { row, drafting }: RequestSummary): string | undefined {
  const { inputTokens, cachedShare = 0, outputTokens, estimated } = row
  if (estimated) return undefined
  if (phase === "prefill" && inputTokens) return `${whole(inputTokens * (1 - cachedShare))} tokens`
  if (phase !== "decode" || !outputTokens) return undefined
  if (!drafting?.drafted) return `${whole(outputTokens)} tokens`
  const { drafted, accepted } = drafting
  return `${whole(outputTokens)} tokens; ${whole(accepted)} of ${whole(drafted)} drafted were accepted (${percent(accepted / drafted)})`
}

export function TimelineView(summary: RequestSummary): VNode {
  const { timeline, row } = summary
  const total = timeline.reduce((sum, { ms }) => sum + ms, 0) || 1
  const least = Math.max(LEAST_SHOWN.ms, total * LEAST_SHOWN.share)
  const spans = timeline.filter(({ phase, ms }) => ms >= least || ALWAYS_SHOWN.includes(phase))
  const has = (wanted: Span["phase"]): boolean => timeline.some(({ phase }) => phase === wanted)
  // Embeddings and rankings have no further phase.
  const titleOf = (span: Span): string =>
    span.phase === "prepare" && span === timeline.at(-1) ? "Compute" : TITLES[span.phase]
  return (
    <Section title="Timeline">
      <ol class="timeline">
        {spans.map((span, at) => (
          <li key={at}>
            <span>{titleOf(span)}</span>
            <span class="track">
              <span
                class={span.phase}
                style={{ left: `${(span.startMs / total) * 100}%`, width: `${(span.ms / total) * 100}%` }}
              />
            </span>
            <span class="number">{duration(span.ms)}</span>
            <span class="note">
              {span === timeline.findLast(({ phase }) => phase === span.phase) && detailOf(span, summary)}
            </span>
          </li>
        ))}
      </ol>
      {row.status === 200 && has("wait") && !has("prefill") && (
        <p class="note">
          The provider reported no times of its own, so its queue and its prefill cannot be told apart.
        </p>
      )}
    </Section>
  )
}
