import type { InputTokenCountResponse } from "openai/resources/responses/input-tokens"
import { fileRoutes } from "../../../files/routes.js"
import { storedListRoutes } from "../../../histories/stored-list.js"
import { backgroundResponseRoutes } from "../../../jobs/background/openai.js"
import { openaiBatchRoutes } from "../../../jobs/batches/openai.js"
import type { Route } from "../../../routes.js"
import { COMPACT_PATH } from "./compaction.js"
import { conversationRoutes } from "./conversation-routes.js"
import { ResponsesConversation } from "./socket-conversation.js"
import { storedRoutes } from "./stored-routes.js"

export const routes: Route[] = [
  { method: "POST", path: "/v1/responses", action: "generate" },
  {
    method: "GET",
    path: "/v1/responses",
    action: "socket",
    converse: (limit) => new ResponsesConversation(limit),
  },
  { method: "POST", path: COMPACT_PATH, action: "generate" },
  {
    method: "POST",
    path: "/v1/responses/input_tokens",
    action: "count",
    reply: (tokens) =>
      ({ object: "response.input_tokens", input_tokens: tokens }) satisfies InputTokenCountResponse,
  },
  ...storedRoutes,
  ...conversationRoutes,
  ...storedListRoutes,
  ...fileRoutes.openai,
  ...openaiBatchRoutes,
  ...backgroundResponseRoutes,
]
