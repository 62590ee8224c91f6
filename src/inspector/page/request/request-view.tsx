import type { VNode } from "preact"
import { useMemo } from "preact/hooks"
import type { RequestBodies, RequestSummary } from "../../api.js"
import { CUT } from "../../cut.js"
import { CopyButton } from "../components/copy-button.js"
import { Pending } from "../components/pending.js"
import { StatusPill } from "../components/pill.js"
import { linkTo, type PageRoute } from "../route.js"
import { address } from "../server.js"
import { useResource } from "../use-resource.js"
import { Changes } from "./changes.js"
import { ConversationView } from "./conversation.js"
import { curlCommand } from "./curl.js"
import { RawBodies } from "./raw-bodies.js"
import { SummaryView } from "./summary.js"
import { useSummary } from "./use-summary.js"

const TABS = {
  summary: "Summary",
  conversation: "Conversation",
  changes: "Changes",
  raw: "Raw bodies",
}
/** Bodies of some megabytes may come over a slow link. */
const BODIES_TIMEOUT_MS = 60_000

/** Changes only when a backend has been sent something new, so that the bodies are not fetched at every poll. */
function revisionOf({ row, timeline }: RequestSummary): string {
  return `${row.attempts} ${row.status} ${timeline.length}`
}

export function RequestView({ route, needsKey }: { route: PageRoute; needsKey: boolean }): VNode {
  const { id } = route
  const { data: summary, error } = useSummary(id)
  const loaded = useResource<RequestBodies>(summary && `/inspector/requests/${id}`, {
    revision: summary && revisionOf(summary),
    timeoutMs: BODIES_TIMEOUT_MS,
  })
  const bodies = loaded.data
  const tab = route.tab && Object.hasOwn(TABS, route.tab) ? route.tab : "summary"
  // The list is drawn again every second. The same node tells Preact that nothing in here has changed.
  const content = useMemo(() => {
    if (!summary) return undefined
    if (tab === "summary") return <SummaryView {...summary} />
    if (!bodies) return <Pending error={loaded.error} />
    if (tab === "conversation") return <ConversationView turns={bodies.conversation} summary={summary} />
    return tab === "changes" ? (
      <Changes {...bodies} />
    ) : (
      <RawBodies {...bodies} target={summary.replay.target} />
    )
  }, [tab, summary, loaded])
  if (!summary) return <Pending error={error} />
  const { row, replay } = summary
  return (
    <>
      <header>
        <StatusPill status={row.status} />
        <h2>
          {row.protocol} → <bdi>{row.backend ?? "no backend"}</bdi>
        </h2>
        <span class="actions">
          <CopyButton
            title="Copy link"
            text={() => `${address}/${linkTo({ view: "requests", id, tab: route.tab })}`}
          />
          {bodies && !bodies.received.endsWith(CUT) && (
            <CopyButton
              title="Copy as curl"
              text={() => curlCommand(replay, bodies.received, { address, needsKey })}
            />
          )}
        </span>
      </header>
      <nav class="tabs" aria-label="Parts of the request">
        {Object.entries(TABS).map(([name, title]) => (
          <a
            key={name}
            href={linkTo({ ...route, tab: name })}
            aria-current={name === tab ? "true" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      {content}
    </>
  )
}
