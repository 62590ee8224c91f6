import { invalid } from "../../adapters/internal/errors.js"
import type { Usage } from "../../adapters/internal/response.js"
import { isObject } from "../../adapters/util/json.js"
import { stringifyJson } from "../../adapters/util/json-numbers.js"
import type { EncodedBody, ForwardedReply } from "../backend.js"
import { hangUp, type IncomingRequest } from "./incoming-request.js"
import type { HostOptions } from "./options.js"
import { errorFor, replyHeaders } from "./reply.js"
import { openWebResponseWriter, type ResponseWriter } from "./response-writer.js"
import { awaitClient } from "./stream-reply.js"

// Routes that we do not translate. Only the model's name is read from the request, and replaced by the provider's.

/** The token counts come at the end of a reply, after megabytes of image or audio. */
const TAIL_BYTES = 2048

/** The model that a forwarded request names, if it names one. */
export function modelIn(body: unknown): string | undefined {
  if (!isObject(body)) throw invalid("body", "expected an object")
  if (body.model != null && typeof body.model !== "string") throw invalid("model", "expected a string")
  return body.model || undefined
}

/** The request's JSON or form, with this model in it. */
export async function encodeBody(
  { form }: IncomingRequest,
  body: unknown,
  model: string | undefined,
): Promise<EncodedBody> {
  if (!form)
    return { contentType: "application/json", body: stringifyJson(Object.assign({}, body, { model })) }
  if (model) form.set("model", model)
  else form.delete("model")
  const encoded = new Response(form)
  const contentType = String(encoded.headers.get("content-type"))
  return { contentType, body: new Uint8Array(await encoded.arrayBuffer()) }
}

function usageIn(tail: string): Usage {
  const count = (field: string): number =>
    Number([...tail.matchAll(new RegExp(`"${field}":\\s*(\\d+)`, "g"))].at(-1)?.[1] ?? 0)
  return { inputTokens: count("input_tokens"), outputTokens: count("output_tokens") }
}

async function pump(
  incoming: IncomingRequest,
  reply: ForwardedReply,
  writer: ResponseWriter,
  options: HostOptions,
): Promise<void> {
  const hasCounts = /json|event-stream/.test(reply.contentType)
  const decoder = new TextDecoder()
  let tail = ""
  try {
    for await (const bytes of reply.body) {
      if (hasCounts) tail = (tail + decoder.decode(bytes.subarray(-TAIL_BYTES))).slice(-TAIL_BYTES)
      writer.write(bytes)
      if (writer.isBlocked()) await awaitClient({ incoming, options }, writer)
      incoming.abort.signal.throwIfAborted()
    }
    incoming.emit({ type: "usage", usage: usageIn(tail) })
    incoming.emit({ type: "end", status: 200 })
    writer.end("")
  } catch (thrown) {
    const error = errorFor(incoming, thrown)
    incoming.emit({ type: "end", status: error.status, error })
    // These formats have no place for an error, so the reply is visibly cut.
    writer.destroy()
  }
}

/** Passes a provider's bytes on as they come, and reads only as fast as the client does. */
export function forwardedReply(
  incoming: IncomingRequest,
  reply: ForwardedReply,
  options: HostOptions,
): Response {
  const { openResponseWriter = openWebResponseWriter } = options
  const headers = replyHeaders(incoming, reply.contentType)
  const writer = openResponseWriter(headers, () => hangUp(incoming), incoming.env)
  void pump(incoming, reply, writer, options)
  return writer.response
}
