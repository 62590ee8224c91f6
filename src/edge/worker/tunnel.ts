import { waitUntil } from "cloudflare:workers"
import { deserializeError, ProxyError } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import type { WireRequest } from "../../../adapters/wire.js"
import type { Backend } from "../../backend.js"
import { startAttempt } from "../../gateway/gateway.js"
import { priceOf } from "../../gateway/routing/chain.js"
import { conversationOf } from "../../gateway/routing/conversation.js"
import { encodeBody, modelIn } from "../../http/forward.js"
import type { IncomingRequest } from "../../http/incoming-request.js"
import { KEY_HEADERS } from "../../http/keyring.js"
import type { Tunnel } from "../../http/options.js"
import type { Retention } from "../../storage/retention.js"
import type { RelayedRequest } from "../frames.js"
import { MachineBackend } from "./announced-router.js"
import { type Bindings, relayOf } from "./bindings.js"
import { DISPATCH_HEADER } from "./relay.js"
import { type Dispatch, FAILED_HEADER } from "./relayed-stream.js"

/** Headers that the machine does not get: keys, and those that describe the client's connection to the Worker. */
const WITHHELD = new RegExp(
  `^(authorization|${KEY_HEADERS.join("|")}|cookie|host|origin|connection|expect|upgrade|keep-alive|transfer-encoding|(content|cf|x-forwarded)-.*)$`,
)

function relayedRequest(
  { raw: request, record: { head, caller } }: IncomingRequest,
  { path = "" }: WireRequest,
  model: string,
): RelayedRequest {
  // The documented path, and not the one that the client typed: a machine of any release serves that.
  const url = new URL(path, request.url)
  url.searchParams.delete("key")
  return {
    requestId: head.id,
    method: request.method,
    path: url.pathname + url.search,
    headers: Object.fromEntries([...request.headers].filter(([name]) => !WITHHELD.test(name))),
    model,
    // A machine knows no budget, so it may not choose another model for a key that has one.
    caller: {
      id: caller.id,
      name: caller.name,
      models: caller.dollarsPerMonth === undefined ? caller.models : [model],
    },
  }
}

/** Parsing is most of what a request could cost the Worker, so it is done only where there is a choice of machines. */
function conversation(backend: Backend, wire: WireRequest, { adapter, record }: IncomingRequest): number {
  const { head, caller } = record
  const choice = backend instanceof MachineBackend && backend.offers.length > 1 && head.action === "generate"
  try {
    return conversationOf(choice ? adapter.parseRequest(wire, new Losses()) : undefined, caller.id)
  } catch {
    // The request is malformed, and any machine can say how.
    return conversationOf(undefined, caller.id)
  }
}

/** The Worker's end. `retention` is for the responses that machines send to be stored. */
export function tunnelThrough(env: Bindings, retention: Retention): Tunnel {
  return {
    serves: ({ backend }) => backend instanceof MachineBackend,
    async relay(incoming, wire, context) {
      const { id, signal, chain } = context
      const backend = startAttempt(context)
      const request = relayedRequest(incoming, wire, chain.first.model)
      const form = incoming.form && (await encodeBody(incoming, wire.body, modelIn(wire.body)))
      if (form) request.headers["content-type"] = form.contentType
      const dispatch: Dispatch = {
        request,
        conversation: conversation(backend, wire, incoming),
        price: priceOf(chain.first),
        retention,
      }
      signal.throwIfAborted()
      const cancel = (): Promise<void> => relayOf(env).cancel(id)
      signal.addEventListener("abort", () => waitUntil(cancel()))
      const headers = { [DISPATCH_HEADER]: encodeURIComponent(JSON.stringify(dispatch)) }
      const reply = await relayOf(env)
        .fetch("https://relay/", { method: "POST", headers, body: form?.body ?? incoming.record.body })
        .catch((error: Error) => {
          // A deploy restarts the relay.
          throw new ProxyError("overloaded", `The relay failed: ${error.message}`, {
            retryAfter: "5",
            failure: "unreachable",
          })
        })
      if (reply.headers.has(FAILED_HEADER)) throw deserializeError(await reply.json())
      incoming.emit({ type: "end", status: reply.status, relayed: true })
      // The body is piped, and not returned as it is, so that we learn when the client drops it and can tell
      // the relay. The runtime does the piping without running any script.
      const { readable, writable } = new IdentityTransformStream()
      waitUntil(Promise.resolve(reply.body?.pipeTo(writable)).catch(cancel))
      return new Response(readable, {
        status: reply.status,
        headers: { ...Object.fromEntries(reply.headers), ...incoming.cors },
      })
    },
  }
}
