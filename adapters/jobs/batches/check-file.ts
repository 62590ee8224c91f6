import type { BatchError } from "openai/resources/batches"
import { isObject, tryParse } from "../../util/json.js"
import type { LineReader } from "../line-reader.js"

const MOST_LINES = 50_000
const MOST_ERRORS = 100

type Fault = Omit<BatchError, "line">

/** Azure's clients leave the version out. */
export function withVersion(path: string): string {
  return path.startsWith("/v1/") ? path : `/v1${path}`
}

/** Text that is not UTF-8 would reach the model with characters replaced. */
function decodeStrictly(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes)
  } catch {
    return undefined
  }
}

function faultOf(bytes: Uint8Array, endpoint: string, seenIds: Set<string>): Fault | undefined {
  const text = decodeStrictly(bytes)
  if (text === undefined)
    return { code: "invalid_json_line", message: "This line is not UTF-8. Save the file as UTF-8." }
  const line = tryParse(text)
  if (!isObject(line))
    return { code: "invalid_json_line", message: "This line is not a JSON object. Write one request a line." }
  const { custom_id, method, url, body } = line
  if (typeof custom_id !== "string" || custom_id === "")
    return { code: "missing_required_parameter", param: "custom_id", message: "custom_id must be a string." }
  if (seenIds.has(custom_id))
    return { code: "duplicate_custom_id", param: "custom_id", message: "An earlier line has this custom_id." }
  seenIds.add(custom_id)
  if (method !== "POST") return { code: "invalid_method", param: "method", message: "method must be POST." }
  if (typeof url !== "string" || withVersion(url) !== endpoint)
    return { code: "invalid_url", param: "url", message: `url must be the batch's endpoint, ${endpoint}.` }
  if (isObject(body)) return undefined
  return { code: "missing_required_parameter", param: "body", message: "body must be an object." }
}

/** Checks the envelope of each line of an OpenAI batch. A line's body is checked when it runs. */
export async function checkFile(
  reader: LineReader,
  endpoint: string,
): Promise<{ total: number; errors: BatchError[] }> {
  const errors: BatchError[] = []
  const seenIds = new Set<string>()
  let total = 0
  let number = 0
  for (let line = await reader.lineFrom(0); line; line = await reader.lineFrom(line.next)) {
    number += line.skipped + 1
    const fault =
      ++total > MOST_LINES
        ? { code: "too_many_tasks", message: `A batch may have at most ${MOST_LINES} requests.` }
        : faultOf(line.bytes, endpoint, seenIds)
    if (fault) errors.push({ param: null, ...fault, line: number })
    if (total > MOST_LINES || errors.length === MOST_ERRORS) break
  }
  if (total === 0)
    errors.push({ code: "empty_file", message: "The file has no requests.", param: null, line: null })
  return { total, errors }
}
