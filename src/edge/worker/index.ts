import { timingSafeEqual } from "hono/utils/buffer"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { likelyAdapter } from "../../http/protocol-app.js"
import { TOKEN_VARIABLE, TUNNEL_PATH, TUNNEL_VERSION, TUNNEL_VERSION_HEADER } from "../frames.js"
import { type Bindings, relayOf } from "./bindings.js"
import { deploymentFor, tunnelTokenOf } from "./deployment.js"

export { RecordsOrRunner as Records } from "./records-or-runner.js"
export { Relay } from "./relay.js"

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

export default {
  async fetch(request, env, context) {
    const { pathname } = new URL(request.url)
    try {
      const { app } = deploymentFor(env)
      return await (pathname === TUNNEL_PATH
        ? admitMachine(request, env, tunnelTokenOf(env))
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
