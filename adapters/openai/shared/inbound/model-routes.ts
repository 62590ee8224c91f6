import type { ModelCard, Route } from "../../../routes.js"
import { queryOf } from "../../../wire.js"
import type { ListedModel } from "../types.js"
import { codexCatalog } from "./write-codex-catalog.js"

function writeModel({ name, owner, created, contextSize }: ModelCard): ListedModel {
  return {
    id: name,
    object: "model",
    created,
    owned_by: owner,
    meta: contextSize ? { n_ctx: contextSize } : undefined,
  }
}

export const modelRoutes: Route[] = [
  {
    method: "GET",
    path: "/v1/models",
    action: "describe",
    async reply(catalog, wire) {
      const query = queryOf(wire)
      // Only Codex sends this parameter.
      if (query.has("client_version")) return codexCatalog(catalog, query.get("model") || undefined)
      return { object: "list", data: (await catalog.list()).map(writeModel) }
    },
  },
  {
    method: "GET",
    path: "/v1/models/:name{.+}",
    action: "describe",
    reply: async (catalog, _, name) => writeModel(await catalog.find(name)),
  },
]
