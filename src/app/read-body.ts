import { invalid, messageOf, ProxyError } from "../../adapters/internal/errors.js"
import { lookup } from "../../adapters/internal/json.js"

const BODY_LIMIT = 32 * 1024 * 1024
const DEPTH_LIMIT = 256
const FORMATS = { gzip: "gzip", "x-gzip": "gzip", deflate: "deflate" } as const

function tooLarge(): ProxyError {
  return new ProxyError("too-large", "The request body is larger than 32 MiB")
}

async function readText(request: Request): Promise<string> {
  const length = request.headers.get("content-length")
  if (Number(length) > BODY_LIMIT) throw tooLarge()
  const encoding = request.headers.get("content-encoding")?.toLowerCase() ?? "identity"
  if (encoding === "identity" && length !== null) return request.text()
  const format = lookup(FORMATS, encoding)
  if (!format && encoding !== "identity") {
    throw new ProxyError(
      "invalid-request",
      `Content-Encoding "${encoding}" is not supported; use gzip or none`,
      { status: 415 },
    )
  }
  let size = 0
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(bytes, controller) {
      size += bytes.length
      if (size > BODY_LIMIT) throw tooLarge()
      controller.enqueue(bytes)
    },
  })
  const plain = format ? request.body?.pipeThrough(new DecompressionStream(format)) : request.body
  return new Response(plain?.pipeThrough(bounded)).text()
}

/** Everything downstream walks JSON by recursion. */
function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false
  return levels === 0 || Object.values(value).some((member) => nestsDeeper(member, levels - 1))
}

export async function readJson(request: Request): Promise<unknown> {
  try {
    const body: unknown = JSON.parse((await readText(request)).replace(/^\uFEFF/, ""))
    if (nestsDeeper(body, DEPTH_LIMIT))
      throw invalid("body", `is nested more than ${DEPTH_LIMIT} levels deep`)
    return body
  } catch (error) {
    if (error instanceof ProxyError) throw error
    // The parser quotes the text around a fault, and users' text must not reach the log.
    const reason = messageOf(error).replace(/, (\.\.\.)?".*/s, "")
    throw invalid("body", `is not valid JSON (${reason})`)
  }
}
