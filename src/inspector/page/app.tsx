import type { VNode } from "preact"
import { useState } from "preact/hooks"
import type { Overview } from "../api.js"
import { Pill } from "./components/pill.js"
import { ConnectView } from "./connect-view.js"
import { KeysView } from "./keys-view.js"
import { Lock } from "./lock.js"
import { ModelsView } from "./models-view.js"
import { PlaygroundView } from "./playground/playground-view.js"
import { RequestsView } from "./requests/requests-view.js"
import { linkTo, useRoute } from "./route.js"
import { ApiError, isRefusal, key } from "./server.js"
import { UsageView } from "./usage-view.js"
import { POLL_MS, type Resource, useResource } from "./use-resource.js"

const VIEWS = {
  requests: "Requests",
  models: "Models",
  usage: "Usage",
  keys: "Keys",
  playground: "Playground",
  connect: "Connect",
}

function Connection({ data, error }: Resource<Overview>): VNode {
  if (isRefusal(error)) return <Pill tone="warn">locked</Pill>
  if (error instanceof ApiError && error.status === 404) return <Pill tone="warn">switched off</Pill>
  if (error) return <Pill tone="bad">not responding</Pill>
  return data ? <Pill tone="good">live</Pill> : <Pill>connecting</Pill>
}

export function App(): VNode {
  const route = useRoute()
  const view = Object.hasOwn(VIEWS, route.view) ? route.view : "requests"
  const [keysTried, setKeysTried] = useState(0)
  const search = new URLSearchParams({ search: route.query.search?.trim() ?? "" })
  const polled = useResource<Overview>(`/inspector/overview?${search}`, {
    everyMs: POLL_MS,
    revision: keysTried,
  })
  const refusal = isRefusal(polled.error) ? polled.error : undefined
  // The configuration does not list keys that were added at run time, but the page holds a key only if one is needed.
  const overview = !refusal &&
    polled.data && { ...polled.data, needsKey: polled.data.needsKey || key.get() !== "" }

  function unlock(given: string): void {
    key.set(given)
    setKeysTried(keysTried + 1)
  }

  return (
    <>
      <header class="top">
        <h1>Dragoman</h1>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([name, title]) => (
            <a key={name} href={linkTo({ view: name })} aria-current={name === view ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <span role="status">
          <Connection {...polled} />
        </span>
      </header>
      <main>
        {refusal && <Lock reason={refusal.message} onKey={unlock} />}
        {overview && (
          <>
            {view === "requests" && <RequestsView overview={overview} route={{ ...route, view }} />}
            {view === "models" && <ModelsView overview={overview} />}
            {view === "usage" && <UsageView route={route} />}
            {view === "keys" && <KeysView />}
            {view === "connect" && <ConnectView overview={overview} />}
            {/* It stays mounted, so that a chat goes on while its requests are being looked at. */}
            <PlaygroundView overview={overview} hidden={view !== "playground"} />
          </>
        )}
      </main>
    </>
  )
}
