import { once } from "node:events"
import { type IncomingMessage, request } from "node:http"
import { text } from "node:stream/consumers"
import { createParser } from "eventsource-parser"
import { contextOverflow, messageOf, ProxyError } from "../../../../adapters/internal/errors.js"
import type { TokenProbability } from "../../../../adapters/internal/response.js"
import { tryParse } from "../../../../adapters/util/json.js"
import type { RunningServer } from "./server.js"

/** One event of the stream from `/completion`. */
export interface CompletionEvent {
  /** `cache` counts the tokens that the slot provided, and `processed` all that it holds by now. */
  prompt_progress?: { cache: number; processed: number }
  content?: string
  tokens?: number[]
  tokens_predicted: number
  completion_probabilities?: (TokenProbability & { top_logprobs: TokenProbability[] })[]
  /** Only in the last event. A `word` is one of the request's stop strings. */
  stop_type?: "eos" | "limit" | "word"
}

interface ErrorBody {
  error?: { code?: number; message?: string; n_prompt_tokens?: number; n_ctx?: number }
}

function toError({ error = {} }: ErrorBody = {}): ProxyError {
  const { code, message = "it gave no reason", n_prompt_tokens: prompt, n_ctx: limit } = error
  if (prompt && limit) return contextOverflow(prompt, limit)
  return new ProxyError(code === 400 ? "invalid-request" : "internal", `llama-server refused: ${message}`)
}

function connectionLost(error: unknown): ProxyError {
  if (error instanceof ProxyError) return error
  return new ProxyError("internal", `The connection to llama-server broke: ${messageOf(error)}`)
}

/** Calls the llama-server that this process has started. It has no timeouts, since a prefill may take any time. */
export class ServerClient {
  constructor(private readonly server: Pick<RunningServer, "url" | "key">) {}

  /** A GET, or with a body a POST. */
  async json<Reply>(path: string, body?: object): Promise<Reply> {
    try {
      return JSON.parse(await text(await this.#send(path, body)))
    } catch (error) {
      throw connectionLost(error)
    }
  }

  /** Leaving the loop closes the connection, which is how a request is cancelled. */
  async *completionEvents(body: object): AsyncIterable<CompletionEvent> {
    const parsed: (CompletionEvent & ErrorBody)[] = []
    const parser = createParser({ onEvent: ({ data }) => parsed.push(JSON.parse(data)) })
    try {
      for await (const piece of (await this.#send("/completion", body)).setEncoding("utf8")) {
        parser.feed(piece)
        for (const event of parsed.splice(0)) {
          if (event.error) throw toError(event)
          yield event
        }
      }
    } catch (error) {
      throw connectionLost(error)
    }
  }

  async #send(path: string, body: object | undefined): Promise<IncomingMessage> {
    const { url, key } = this.server
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" }
    // No agent: the server closes an idle connection, and a request could meet that.
    const sent = request(url + path, { method: body ? "POST" : "GET", headers, agent: false })
    // A later failure shows in the response too.
    sent.on("error", () => {})
    const [response] = (await once(sent.end(body && JSON.stringify(body)), "response")) as [IncomingMessage]
    if (response.statusCode === 200) return response
    throw toError(tryParse(await text(response)) as ErrorBody | undefined)
  }
}
