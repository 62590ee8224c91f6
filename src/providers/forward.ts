import type { ForwardedReply, ForwardedRequest, RequestContext } from "../backend.js"
import type { Endpoint } from "./endpoint.js"

/** Sends a request that we do not translate, and returns its reply's bytes under the provider's usual limits. */
export async function forwardTo(
  endpoint: Endpoint,
  model: string,
  request: ForwardedRequest,
  context: RequestContext,
): Promise<ForwardedReply> {
  const connection = await endpoint.send({ path: request.path, raw: await request.encode(model) }, context)
  endpoint.health.succeeded()
  async function* read(): AsyncIterable<Uint8Array> {
    let whole = false
    try {
      for (let bytes = await connection.read(); bytes; bytes = await connection.read()) {
        connection.progressed(true)
        yield bytes
      }
      whole = true
    } catch (error) {
      throw endpoint.failure(error, context)
    } finally {
      void connection.close(whole)
    }
  }
  return { contentType: connection.contentType ?? "application/octet-stream", body: read() }
}
