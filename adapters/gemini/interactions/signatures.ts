import { base64ToText, textToBase64 } from "../../util/base64.js"
import { isObject, type JsonObject, tryParse } from "../../util/json.js"

// A hosted tool's step has no field for all that the model must get back, so its `signature` holds the rest.

/** Marks such a signature, and its format's version. The rest is JSON in base64. */
const MARK = "DGI1"

export function packSignature(contents: JsonObject): string {
  return MARK + textToBase64(JSON.stringify(contents))
}

/** A signature that is Google's own, or damaged, opens as empty. */
export function openSignature(signature: unknown): JsonObject {
  if (typeof signature !== "string" || !signature.startsWith(MARK)) return {}
  const contents = tryParse(base64ToText(signature.slice(MARK.length)) ?? "")
  return isObject(contents) ? contents : {}
}
