import type { VNode } from "preact"
import { useLayoutEffect, useRef } from "preact/hooks"
import type { Overview } from "../../api.js"
import { RequestView } from "../request/request-view.js"
import { linkTo, type PageRoute, replaceRoute } from "../route.js"
import { Filters, filterRequests } from "./filters.js"
import { NARROW, RequestList } from "./request-list.js"

function NoRequests({ filtered }: { filtered: boolean }): VNode {
  return filtered ? (
    <p class="empty">
      No request matches. <a href={linkTo({ view: "requests" })}>Clear the filters</a>
    </p>
  ) : (
    <p class="empty">
      No request yet. <a href={linkTo({ view: "connect" })}>Connect a client</a>, or try{" "}
      <a href={linkTo({ view: "playground" })}>the playground</a>.
    </p>
  )
}

/** On a narrow screen the list and a request replace each other. This moves the focus to whichever is shown. */
function useFocusOnSwap(id: string | undefined): void {
  const last = useRef(id)
  useLayoutEffect(() => {
    const target = id
      ? document.querySelector<HTMLElement>(".back")
      : document.getElementById(last.current ?? "")
    if (id !== last.current && matchMedia(NARROW).matches) target?.focus()
    last.current = id
  }, [id])
}

export function RequestsView({ overview, route }: { overview: Overview; route: PageRoute }): VNode {
  const rows = filterRequests(overview, route.query)
  useFocusOnSwap(route.id)
  const shown = route.id ?? rows[0]?.id
  /** Until a request is chosen, the newest is shown. Once someone reads that one, a newer must not replace it. */
  function keepShown(): void {
    if (!route.id && shown) replaceRoute({ ...route, id: shown })
  }
  return (
    <div class={`requests ${route.id ? "chosen" : ""}`}>
      <div class="card side">
        <Filters requests={overview.requests} route={route} />
        {rows.length > 0 ? (
          <RequestList rows={rows} shown={shown} route={route} />
        ) : (
          <NoRequests filtered={overview.requests.length > 0} />
        )}
      </div>
      <article
        key={shown}
        class="card stack detail"
        aria-label="The chosen request"
        onScroll={keepShown}
        onWheel={keepShown}
        onFocusIn={keepShown}
        onPointerDown={keepShown}
      >
        <a class="back" href={linkTo({ ...route, id: undefined })}>
          ← All requests
        </a>
        {shown ? (
          <RequestView route={{ ...route, id: shown }} needsKey={overview.needsKey} />
        ) : (
          <p class="empty">A request's details will show here.</p>
        )}
      </article>
    </div>
  )
}
