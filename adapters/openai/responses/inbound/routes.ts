import type { InputTokenCountResponse } from "openai/resources/responses/input-tokens"
import { ProxyError } from "../../../internal/errors.js"
import type { Route } from "../../../routes.js"
import { storedRoutes } from "./stored-routes.js"

/** After a 426, Codex falls back to HTTP at once. After any other status it retries many times first. */
function refuseWebSocket(): never {
  throw new ProxyError("invalid-request", "Responses are served by POST, not over a WebSocket.", {
    status: 426,
  })
}

export const routes: Route[] = [
  ...["/v1/responses", "/responses"].flatMap((path): Route[] => [
    { method: "POST", path, action: "generate" },
    { method: "GET", path, action: "describe", reply: refuseWebSocket },
  ]),
  {
    method: "POST",
    path: "/v1/responses/input_tokens",
    action: "count",
    reply: (tokens) =>
      ({ object: "response.input_tokens", input_tokens: tokens }) satisfies InputTokenCountResponse,
  },
  ...storedRoutes,
]
