import { once } from "node:events"
import { type IncomingMessage, request } from "node:http"
import { text } from "node:stream/consumers"
import { createParser } from "eventsource-parser"
import type { Counts, Schema, Timed } from "./contestant.js"

interface Chunk {
  choices?: {
    delta?: { content?: string | null; reasoning_content?: string | null }
    finish_reason?: string | null
  }[]
  usage?: {
    prompt_tokens: number
    completion_tokens: number
    prompt_tokens_details?: { cached_tokens?: number }
    completion_tokens_details?: { accepted_prediction_tokens?: number; rejected_prediction_tokens?: number }
  } | null
  /** Where llama-server counts its drafts. */
  timings?: { draft_n?: number; draft_n_accepted?: number }
  error?: unknown
}

function countsOf({ usage, timings }: Chunk): Counts {
  const details = usage?.completion_tokens_details
  const accepted = details?.accepted_prediction_tokens
  const drafted = accepted === undefined ? undefined : accepted + (details?.rejected_prediction_tokens ?? 0)
  return {
    tokens: usage?.completion_tokens ?? 0,
    promptTokens: usage?.prompt_tokens,
    cachedTokens: usage?.prompt_tokens_details?.cached_tokens,
    drafted: timings?.draft_n ?? drafted,
    accepted: timings?.draft_n_accepted ?? accepted,
  }
}

export function responseFormat(schema: Schema): object {
  return { type: "json_schema", json_schema: { name: "call", schema } }
}

/** Streams one chat completion. Every server is asked through this route, by this client. */
export async function streamChat(url: string, fields: object, signal?: AbortSignal): Promise<Timed> {
  const began = performance.now()
  const headers = { "content-type": "application/json" }
  const sent = request(`${url}/v1/chat/completions`, { method: "POST", headers, signal, agent: false })
  sent.end(JSON.stringify({ ...fields, stream: true, stream_options: { include_usage: true } }))
  const [response] = (await once(sent, "response")) as [IncomingMessage]
  // From here on, a failure shows as an error of the response.
  sent.on("error", () => {})
  if (response.statusCode !== 200) throw new Error(`Status ${response.statusCode}: ${await text(response)}`)
  const timed: Timed = { firstMs: 0, lastMs: 0, tokens: 0, text: "" }
  const parser = createParser({
    onEvent({ data }) {
      if (data === "[DONE]") return
      const chunk: Chunk = JSON.parse(data)
      if (chunk.error) throw new Error(`The stream failed: ${data}`)
      if (chunk.usage) Object.assign(timed, countsOf(chunk))
      const { delta, finish_reason } = chunk.choices?.[0] ?? {}
      const piece = delta?.content || delta?.reasoning_content || ""
      if (!piece && !finish_reason) return
      timed.lastMs = performance.now() - began
      timed.firstMs ||= timed.lastMs
      timed.text += piece
    },
  })
  for await (const piece of response.setEncoding("utf8")) parser.feed(piece)
  if (timed.tokens === 0) throw new Error("The answer has no tokens")
  return timed
}
