import { invalid, messageOf, ProxyError } from "../../adapters/internal/errors.js"
import { isObject, lookup, withoutLoneSurrogates } from "../../adapters/util/json.js"
import { parseWireJson } from "../../adapters/util/json-numbers.js"
import { type Limits, MIB } from "../config/schema.js"

const FORMATS = { gzip: "gzip", "x-gzip": "gzip", deflate: "deflate" } as const

export function tooLarge({ body_mb }: Limits): ProxyError {
  return new ProxyError("too-large", `The request body is larger than ${body_mb} MiB (limits.body_mb)`)
}

/** The body, decompressed. Reading it fails as soon as it passes the limit. */
function boundedBody(request: Request, limits: Limits): Request | Response {
  const length = request.headers.get("content-length")
  if (Number(length) > limits.body_mb * MIB) throw tooLarge(limits)
  const encoding = request.headers.get("content-encoding")?.toLowerCase() ?? "identity"
  if (encoding === "identity" && length !== null) return request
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
      if (size > limits.body_mb * MIB) throw tooLarge(limits)
      controller.enqueue(bytes)
    },
  })
  const plain = format ? request.body?.pipeThrough(new DecompressionStream(format)) : request.body
  const headers = { "content-type": request.headers.get("content-type") ?? "" }
  return new Response(plain?.pipeThrough(bounded), { headers })
}

/** Everything downstream walks JSON by recursion. */
function nestsDeeper(value: unknown, levels: number): boolean {
  if (!isObject(value) && !Array.isArray(value)) return false
  if (levels === 0) return true
  if (Array.isArray(value)) return value.some((member) => nestsDeeper(member, levels - 1))
  for (const key in value) if (nestsDeeper(value[key], levels - 1)) return true
  return false
}

function bodyError(error: unknown, problem: string): ProxyError {
  if (error instanceof ProxyError) return error
  // The parser quotes the text around a fault, and users' text must not reach the log.
  return invalid("body", `${problem} (${messageOf(error).replace(/, (\.\.\.)?".*/s, "")})`)
}

export function parseJson(text: string, limits: Limits): unknown {
  let body: unknown
  try {
    body = parseWireJson(withoutLoneSurrogates(text))
  } catch (error) {
    if (error instanceof RangeError) throw new ProxyError("too-large", `The request body ${error.message}`)
    throw bodyError(error, "is not valid JSON")
  }
  if (nestsDeeper(body, limits.json_depth))
    throw invalid("body", `is nested more than ${limits.json_depth} levels deep (limits.json_depth)`)
  return body
}

/** `onText` is given the text, whether or not it turns out to be JSON. */
export async function readJson(
  request: Request,
  limits: Limits,
  onText: (text: string) => void,
): Promise<unknown> {
  try {
    const text = (await boundedBody(request, limits).text()).replace(/^\uFEFF/, "")
    onText(text)
    return parseJson(text, limits)
  } catch (error) {
    throw bodyError(error, "is not valid JSON")
  }
}

/** The body, if it is a form. */
export async function readForm(request: Request, limits: Limits): Promise<FormData | undefined> {
  if (!request.headers.get("content-type")?.toLowerCase().startsWith("multipart/form-data")) return undefined
  try {
    return await boundedBody(request, limits).formData()
  } catch (error) {
    throw bodyError(error, "is not a valid form")
  }
}

export async function readBytes(request: Request, limits: Limits): Promise<Uint8Array> {
  try {
    return new Uint8Array(await boundedBody(request, limits).arrayBuffer())
  } catch (error) {
    throw bodyError(error, "could not be read")
  }
}
