import type { Router } from "../gateway/routing/router.js"
import type { AdminRoute } from "../http/options.js"
import { Batch } from "../telemetry/batch.js"
import type { ServerState } from "../telemetry/metrics.js"
import type { Listener } from "../telemetry/record.js"
import { type Sample, sampleOf } from "../telemetry/sample.js"

let loading: Promise<typeof import("../telemetry/metrics.js")> | undefined

/** The metrics' library is loaded only once there is something to count, which keeps start-up quick. */
function loadMetrics(): NonNullable<typeof loading> {
  loading ??= import("../telemetry/metrics.js")
  return loading
}

const samples = new Batch<Sample>(async (batch) => {
  const { count } = await loadMetrics()
  for (const sample of batch) count(sample)
})

export const metricsListener: Listener = (event, record) => {
  if (event.type === "end") samples.add(sampleOf(record))
}

async function stateOf({ directory }: Router, activeRequests: number): Promise<ServerState> {
  const queues: ServerState["queues"] = []
  for (const [model, { backend }] of directory.models)
    if (backend.kind === "local") queues.push({ model, queued: (await backend.status()).queued })
  const poolMembers = [...directory.providers]
    .filter(([, { endpoints }]) => endpoints.length > 1)
    .flatMap(([provider, { endpoints }]) =>
      endpoints.map(({ health }, at) => ({ provider, member: at + 1, up: !health.ejected })),
    )
  return { activeRequests, queues, poolMembers }
}

export function metricsRoute(router: Router, active: ReadonlySet<unknown>): AdminRoute {
  async function reply(): Promise<Response> {
    samples.flush()
    const { report } = await loadMetrics()
    return report(await stateOf(router, active.size))
  }
  return { path: "/metrics", reply }
}
