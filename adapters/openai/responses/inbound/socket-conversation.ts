import type { History } from "../../../histories/turns.js"
import { invalid, ProxyError } from "../../../internal/errors.js"
import { Losses } from "../../../internal/losses.js"
import type { Archive, SocketConversation } from "../../../routes.js"
import { asList, isObject, type JsonObject, omit } from "../../../util/json.js"
import { parseWireJson, stringifyJson } from "../../../util/json-numbers.js"
import { check } from "../../../util/validate.js"
import type { WireReply, WireRequest } from "../../../wire.js"
import { errorResponse } from "../../shared/inbound/write-error.js"
import { RESPONSES } from "../protocol.js"
import { ResponseBuilder } from "./build-response.js"
import { echoOf } from "./echo-request.js"
import { owningResponse } from "./ids.js"
import { inputItems } from "./parse-request.js"
import { replayResponse } from "./replay-response.js"
import { requestSchema } from "./schema.js"

const FINISHED = new Set<unknown>(["response.completed", "response.incomplete"])

/** A response with no output. Codex asks for one as it starts, and then sends only what is new. */
function warmUpResponse(body: JsonObject): JsonObject {
  const wire = check(requestSchema, { ...body, store: false })
  const delivery = { stream: true, echo: echoOf(wire) }
  const request = { protocol: RESPONSES, model: wire.model, messages: [], tools: [], settings: {}, delivery }
  const usage = { inputTokens: 0, outputTokens: 0 }
  return new ResponseBuilder(request, { losses: new Losses() }).finish({ reason: "stop" }, { usage })
}

/** What a request whose history has been filled in still leaves to its provider. */
function heldByProvider({ conversation, previous_response_id: previous }: JsonObject): JsonObject {
  return { conversation, previous_response_id: owningResponse(previous) ? undefined : previous }
}

/**
 * Responses over one WebSocket. The connection remembers its last response if that was not stored, so the next turn can
 * continue it. A turn that continues it and fails makes the connection forget it.
 */
export class ResponsesConversation implements SocketConversation {
  #last?: History
  /** The turn in progress. Its `input` includes the history that it continues. */
  #turn?: { parent?: History; input: unknown[]; settings?: JsonObject; warmUp: boolean }

  /** `memoryLimit` is in characters. */
  constructor(private readonly memoryLimit: number) {}

  begin(message: unknown): JsonObject {
    if (!isObject(message) || message.type !== "response.create")
      throw invalid("type", 'expected "response.create"')
    const continues = this.#last !== undefined && message.previous_response_id === this.#last.reply.id
    this.#turn = { parent: continues ? this.#last : undefined, input: [], warmUp: message.generate === false }
    if (continues) this.#last = undefined
    return { ...omit(message, ["type", "generate"]), stream: true }
  }

  archive(stored: Archive): Archive {
    const remembered = this.#turn?.parent ?? this.#last
    if (!remembered) return stored
    const { turns } = stored
    return {
      ...stored,
      turns: {
        history: async (kind, id) => (id === remembered.reply.id ? remembered : turns.history(kind, id)),
        find: async (ids) => [...remembered.turns, ...(await turns.find(ids))],
        outputs: (ids) => turns.outputs(ids),
        list: (query) => turns.list(query),
        delete: (id) => turns.delete(id),
      },
    }
  }

  recalled({ body }: WireRequest): JsonObject | undefined {
    if (!this.#turn || !isObject(body)) return undefined
    this.#turn.input = inputItems(body.input)
    this.#turn.settings = heldByProvider(body)
    return this.#turn.warmUp ? warmUpResponse(body) : undefined
  }

  event(name: string | undefined, data: string): string | undefined {
    // Over HTTP, `error` comes before `response.failed`. Here each would end a turn, so only the second is sent.
    if (name === undefined || name === "error") return undefined
    if (FINISHED.has(name)) this.#remember((parseWireJson(data) as { response: JsonObject }).response)
    return data
  }

  reply(response: JsonObject): string[] {
    this.#remember(response)
    return replayResponse(response).map((event) => stringifyJson(event))
  }

  failure({ status, body }: WireReply, retryAfter?: string): string {
    const error = isObject(body.error) ? body.error : {}
    return JSON.stringify({
      type: "error",
      status,
      error: { ...error, code: error.code ?? error.type },
      headers: retryAfter ? { "retry-after": retryAfter } : undefined,
    })
  }

  expired(): string {
    const message = "This connection has reached its time limit. Open a new one to continue."
    const code = "websocket_connection_limit_reached"
    return this.failure(errorResponse(new ProxyError("invalid-request", message, { code })))
  }

  #remember(response: JsonObject): void {
    const { input, settings } = this.#turn ?? {}
    const own = { id: String(response.id), output: asList(response.output), settings }
    const turns = input && response.store === false ? [{ ...own, input }] : undefined
    const bytes = stringifyJson(turns ?? []).length
    this.#last =
      turns && bytes <= this.memoryLimit ? { turns, reply: response, bytes, unstored: true } : undefined
    this.#turn = undefined
  }
}
