import { waitUntil } from "cloudflare:workers"
import type { Hono } from "hono"
import { timingSafeEqual } from "hono/utils/buffer"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { type Config, parseConfig } from "../../config/config.js"
import type { Environment } from "../../config/environment.js"
import { configError } from "../../config/errors.js"
import { createHttpApp } from "../../http/app.js"
import { likelyAdapter } from "../../http/protocol-app.js"
import { durableStore } from "../../storage/durable/durable-store.js"
import { retentionOf } from "../../storage/retention.js"
import { requestLog } from "../../telemetry/log.js"
import { Traces } from "../../telemetry/traces/listener.js"
import { TOKEN_VARIABLE, TUNNEL_PATH, TUNNEL_VERSION, TUNNEL_VERSION_HEADER } from "../frames.js"
import { announcedRouter } from "./announced-router.js"
import { type Bindings, relayOf } from "./bindings.js"
import { acceptWorkerSocket } from "./client-socket.js"
import { recordsOf } from "./records-binding.js"
import { relayMiddleware } from "./relay-middleware.js"

export { Records } from "../../storage/durable/records.js"
export { Relay } from "./relay.js"

const CONFIG_VARIABLE = "DRAGOMAN_CONFIG"

function readConfig(env: Environment, token: string | undefined): Config {
  const config = parseConfig(env[CONFIG_VARIABLE] ?? "", CONFIG_VARIABLE, env, true)
  if (config.keys.length === 0)
    throw configError(
      CONFIG_VARIABLE,
      "",
      "has no [[keys]] table, and without a key anyone could use your models",
    )
  if (config.keys.some(({ secret }) => secret === token))
    throw configError(TOKEN_VARIABLE, "", "is also an API key, and must be a secret of its own")
  if (config.storage)
    throw configError(
      CONFIG_VARIABLE,
      "storage",
      "a Worker keeps its state in a Durable Object; remove this table",
    )
  // Cloudflare sends us only the hosts that its owner has routed here.
  config.server.allowed_hosts = ["*"]
  return config
}

function assemble(env: Bindings, token: string | undefined): Hono {
  const config = readConfig(env as Environment, token)
  const store = durableStore(() => recordsOf(env), retentionOf(config.server))
  const traces = Traces.from(env as Environment, { notify: console.log, waitUntil })
  const write =
    config.server.log === "off" ? undefined : (entry: object) => console.log(JSON.stringify(entry))
  let routing = { announced: "[]", router: announcedRouter(config, []) }
  const app: Hono = createHttpApp({
    config,
    store,
    listeners: [requestLog(write, console.log), ...(traces ? [traces.listen] : [])],
    middleware: relayMiddleware(env, config, store),
    acceptSocket: async (handshake) => acceptWorkerSocket(handshake, (request) => app.fetch(request, env)),
    async router() {
      // Cloud models must go on working while the relay restarts.
      const announced = token
        ? await relayOf(env)
            .announcements()
            .catch(() => routing.announced)
        : routing.announced
      if (announced !== routing.announced)
        routing = { announced, router: announcedRouter(config, JSON.parse(announced), routing.router) }
      return routing.router
    },
  })
  return app
}

async function admitMachine(
  { headers }: Request,
  env: Bindings,
  token: string | undefined,
): Promise<Response> {
  if (!token)
    throw new ProxyError(
      "permission",
      `This Worker takes no machine, as its secret ${TOKEN_VARIABLE} is not set`,
    )
  if (!(await timingSafeEqual(`Bearer ${token}`, headers.get("authorization") ?? "")))
    throw new ProxyError("authentication", `The token is not this Worker's ${TOKEN_VARIABLE}`)
  if (headers.get(TUNNEL_VERSION_HEADER) !== TUNNEL_VERSION || headers.get("upgrade") !== "websocket") {
    const reason = `This Worker takes a WebSocket in version ${TUNNEL_VERSION} of the tunnel. Run the same release at both ends.`
    throw new ProxyError("invalid-request", reason, { status: 426 })
  }
  return relayOf(env).fetch("https://relay/", { headers: { upgrade: "websocket" } })
}

let built: { variables: string; app: Hono } | undefined

/** Cloudflare may keep an isolate when only a secret changes, so the app is built again whenever a variable differs. */
function appFor(env: Bindings, token: string | undefined): Hono {
  const variables = JSON.stringify(Object.entries(env).filter(([, value]) => typeof value === "string"))
  if (built?.variables !== variables) built = { variables, app: assemble(env, token) }
  return built.app
}

export default {
  async fetch(request, env, context) {
    const { pathname } = new URL(request.url)
    try {
      const token = (env as Environment)[TOKEN_VARIABLE]?.trim() || undefined
      const app = appFor(env, token)
      return await (pathname === TUNNEL_PATH
        ? admitMachine(request, env, token)
        : app.fetch(request, env, context))
    } catch (thrown) {
      const error =
        thrown instanceof ProxyError
          ? thrown
          : new ProxyError("overloaded", `This Worker serves nothing. ${messageOf(thrown)}`)
      const { status, body } = likelyAdapter(pathname, request.headers).createErrorResponse(error)
      return Response.json(body, { status })
    }
  },
} satisfies ExportedHandler<Bindings>
