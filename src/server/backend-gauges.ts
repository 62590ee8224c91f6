import type { Directory } from "../gateway/routing/directory.js"
import type { BackendGauges } from "../telemetry/metrics.js"

/** `directory` is a function because a reload of the configuration replaces it. */
export function backendGauges(directory: () => Directory): BackendGauges {
  return {
    async queues() {
      const queues = []
      for (const [model, { backend }] of directory().models)
        if (backend.kind === "local") queues.push({ model, queued: (await backend.status()).queued })
      return queues
    },
    poolMembers: () =>
      [...directory().providers]
        .filter(([, { endpoints }]) => endpoints.length > 1)
        .flatMap(([provider, { endpoints }]) =>
          endpoints.map(({ health }, at) => ({ provider, member: at + 1, up: !health.ejected })),
        ),
  }
}
