import type { RequestRecord } from "./record.js"

const OPERATIONS: Record<string, string> = { generate: "chat", embed: "embeddings", rerank: "rerank" }

/** What a request asks of a model, as OpenTelemetry names it. `undefined` if it runs no model. */
export function operationOf({ request, head }: RequestRecord): string | undefined {
  return request?.prompt ? "text_completion" : OPERATIONS[head.action ?? ""]
}
