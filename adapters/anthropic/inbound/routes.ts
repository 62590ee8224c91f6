import type { PageResponse } from "@anthropic-ai/sdk/core/pagination"
import type { MessageTokensCount } from "@anthropic-ai/sdk/resources/messages"
import type { ModelInfo } from "@anthropic-ai/sdk/resources/models"
import { fileRoutes } from "../../files/routes.js"
import { anthropicBatchRoutes } from "../../jobs/batches/anthropic.js"
import type { ModelCard, Route } from "../../routes.js"
import { isAnthropicClient } from "../protocol.js"

function writeModel({ name, created, contextSize }: ModelCard): ModelInfo {
  return {
    type: "model",
    id: name,
    display_name: name,
    created_at: new Date(created * 1000).toISOString(),
    max_input_tokens: contextSize ?? null,
    max_tokens: null,
    capabilities: null,
    lifecycle: "active",
    line: null,
    deprecated_at: null,
    retires_at: null,
  }
}

export const routes: Route[] = [
  { method: "POST", path: "/v1/messages", action: "generate" },
  {
    method: "POST",
    path: "/v1/messages/count_tokens",
    action: "count",
    reply: (tokens) => ({ input_tokens: tokens }) satisfies MessageTokensCount,
  },
  {
    method: "GET",
    path: "/v1/models",
    when: isAnthropicClient,
    action: "describe",
    async reply(catalog) {
      const data = (await catalog.list()).map(writeModel)
      return {
        data,
        has_more: false,
        first_id: data[0]?.id ?? null,
        last_id: data.at(-1)?.id ?? null,
      } satisfies PageResponse<ModelInfo>
    },
  },
  {
    method: "GET",
    path: "/v1/models/:name{.+}",
    when: isAnthropicClient,
    action: "describe",
    reply: async (catalog, _, name) => ({ ...writeModel(await catalog.find(name)) }),
  },
  ...fileRoutes.anthropic,
  ...anthropicBatchRoutes,
]
