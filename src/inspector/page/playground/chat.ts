import type { Losses } from "../../../../adapters/internal/losses.js"
import type { InternalRequest } from "../../../../adapters/internal/request.js"
import type { StreamChunk } from "../../../../adapters/internal/response.js"
import { type ProviderProtocol, providerAdapters } from "../../../../adapters/registry.js"
import { address, key } from "../server.js"

export interface Question extends Pick<InternalRequest, "messages" | "settings"> {
  protocol: ProviderProtocol
  model: string
}

interface ChatOptions {
  signal: AbortSignal
  /** Gets the settings that the protocol has no field for. */
  losses: Losses
  onRequestId(id: string | undefined): void
}

/** Talks to the server as any client of that protocol would, with the adapters that the server uses for providers. */
export async function* chat(
  question: Question,
  { signal, losses, onRequestId }: ChatOptions,
): AsyncIterable<StreamChunk[]> {
  const { protocol, model } = question
  const adapter = providerAdapters[protocol]
  const request: InternalRequest = { ...question, tools: [], delivery: { stream: true } }
  const { path, headers, body } = adapter.formatRequest(request, { model }, losses)
  const response = await fetch(`${address}${adapter.vendor === "openai" ? "/v1" : ""}${path}`, {
    method: "POST",
    headers: {
      ...headers,
      ...(key.get() && adapter.authHeaders(key.get())),
      "content-type": "application/json",
    },
    body: JSON.stringify(body),
    signal,
  })
  onRequestId(response.headers.get("x-request-id") ?? undefined)
  if (!response.ok || !response.body) throw adapter.parseError(response.status, await response.text())
  const parser = adapter.createStreamParser(request, { model })
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
  for (let read = await reader.read(); !read.done; read = await reader.read()) yield parser.push(read.value)
  yield parser.end()
}
