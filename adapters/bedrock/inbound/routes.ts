import type { CountTokensResponse } from "@aws-sdk/client-bedrock-runtime"
import type { Route } from "../../routes.js"

export const routes: Route[] = [
  { method: "POST", path: "/model/:name/converse", action: "generate" },
  { method: "POST", path: "/model/:name/converse-stream", action: "generate" },
  {
    method: "POST",
    path: "/model/:name/count-tokens",
    action: "count",
    reply: (inputTokens) => ({ inputTokens }) satisfies CountTokensResponse,
  },
]
