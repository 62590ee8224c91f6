import type { ContentEmbedding, CountTokensResponse, EmbedContentResponse } from "@google/genai"
import { fileRoutes } from "../../files/routes.js"
import type { ModelCard, Route } from "../../routes.js"
import type { WireRequest } from "../../wire.js"
import { VERSIONS, whenGeminiClient } from "../protocol.js"
import type { Model } from "../types.js"
import { cacheRoutes } from "./cache-routes.js"
import { parseEmbedding } from "./parse-embedding.js"

function writeModel({ name, contextSize, capabilities }: ModelCard): Model {
  const methods = capabilities?.includes("embedding")
    ? ["embedContent", "batchEmbedContents"]
    : ["generateContent", "countTokens"]
  return {
    name: `models/${name}`,
    displayName: name,
    inputTokenLimit: contextSize,
    supportedGenerationMethods: methods,
  }
}

function routesOf(version: string): Route[] {
  const path = `/${version}/models/:name{.+}`
  const call = (...methods: string[]) =>
    ({
      method: "POST",
      path,
      when: (wire: WireRequest) => methods.some((method) => wire.path?.endsWith(`:${method}`)),
    }) as const
  const when = whenGeminiClient(version)
  return [
    { ...call("generateContent", "streamGenerateContent"), action: "generate" },
    {
      ...call("countTokens"),
      action: "count",
      reply: (totalTokens) => ({ totalTokens }) satisfies CountTokensResponse,
    },
    {
      ...call("embedContent"),
      action: "embed",
      parse: parseEmbedding,
      reply: ({ vectors }) => ({ embedding: { values: vectors[0] } satisfies ContentEmbedding }),
    },
    {
      ...call("batchEmbedContents"),
      action: "embed",
      parse: parseEmbedding,
      reply: ({ vectors }) =>
        ({
          embeddings: vectors.map((values): ContentEmbedding => ({ values })),
        }) satisfies EmbedContentResponse,
    },
    {
      method: "GET",
      path: `/${version}/models`,
      when,
      action: "describe",
      reply: async (catalog) => ({ models: (await catalog.list()).map(writeModel) }),
    },
    {
      method: "GET",
      path,
      when,
      action: "describe",
      reply: async (catalog, _, name) => writeModel(await catalog.find(name)),
    },
    ...cacheRoutes(version),
  ]
}

export const routes: Route[] = [...VERSIONS.flatMap(routesOf), ...fileRoutes.gemini]
