import { invalid, messageOf, ProxyError } from "../../adapters/internal/errors.js"
import { lookup } from "../../adapters/util/json.js"
import { type Limits, MIB } from "../config/schema.js"

const FORMATS = { gzip: "gzip", "x-gzip": "gzip", deflate: "deflate" } as const

function tooLarge({ body_mb }: Limits): ProxyError {
  return new ProxyError("too-large", `The request body is larger than ${body_mb} MiB (limits.body_mb)`)
}

async function readText(request: Request, limits: Limits): Promise<string> {
  const length = request.headers.get("content-length")
  if (Number(length) > limits.body_mb * MIB) throw tooLarge(limits)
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
      if (size > limits.body_mb * MIB) throw tooLarge(limits)
      controller.enqueue(bytes)
    },
  })
  const plain = format ? request.body?.pipeThrough(new DecompressionStream(format)) : request.body
  return new Response(plain?.pipeThrough(bounded)).text()
}

/** Everything downstream walks JSON by recursion. */
function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false
  if (levels === 0) return true
  if (Array.isArray(value)) return value.some((member) => nestsDeeper(member, levels - 1))
  for (const key in value) if (nestsDeeper(value[key as keyof object], levels - 1)) return true
  return false
}

/** `onText` is given the text, whether or not it turns out to be JSON. */
export async function readJson(
  request: Request,
  limits: Limits,
  onText: (text: string) => void,
): Promise<unknown> {
  try {
    const text = (await readText(request, limits)).replace(/^\uFEFF/, "")
    onText(text)
    const body: unknown = JSON.parse(text)
    if (nestsDeeper(body, limits.json_depth))
      throw invalid("body", `is nested more than ${limits.json_depth} levels deep (limits.json_depth)`)
    return body
  } catch (error) {
    if (error instanceof ProxyError) throw error
    // The parser quotes the text around a fault, and users' text must not reach the log.
    const reason = messageOf(error).replace(/, (\.\.\.)?".*/s, "")
    throw invalid("body", `is not valid JSON (${reason})`)
  }
}
