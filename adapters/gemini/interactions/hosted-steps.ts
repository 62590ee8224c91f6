import type { Part as GeminiPart, Interactions } from "@google/genai"
import type { NativePart } from "../../internal/parts.js"
import { randomId } from "../../util/ids.js"
import { asList, isObject, type JsonObject, valueAt } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { GEMINI } from "../protocol.js"
import { INTERACTIONS } from "./protocol.js"
import { openSignature, packSignature } from "./signatures.js"
import type { Step } from "./types.js"

// The steps of Google's hosted tools, to and from the parts that `generateContent` has for them.

const HOSTED_STEP = /^(google_search|url_context|code_execution)_(call|result)$/

/** Reads an entry of `urlMetadata`. Gemini spells those in a `toolResponse` in snake case. */
export function urlResult(entry: unknown): Interactions.URLContextResult {
  const url = valueAt(entry, "retrievedUrl") ?? valueAt(entry, "retrieved_url")
  const status = valueAt(entry, "urlRetrievalStatus") ?? valueAt(entry, "url_retrieval_status")
  return { url: String(url), status: String(status).replace("URL_RETRIEVAL_STATUS_", "").toLowerCase() }
}

/** Writes the steps of one reply. */
export class HostedSteps {
  /** Older models give a call no id, and its result then belongs to the last call. */
  #lastCallId = ""

  /** The step for one of Gemini's parts, if Interactions has one. Its signature holds the whole part. */
  write(value: JsonObject): Step | undefined {
    const { executableCode: code, codeExecutionResult: run, toolCall, toolResponse } = value as GeminiPart
    const call = code ?? toolCall
    if (call) this.#lastCallId = call.id ?? randomId("call_")
    const id = (run ?? toolResponse)?.id ?? this.#lastCallId
    const signature = packSignature({ part: value })
    if (code)
      return {
        type: "code_execution_call",
        id,
        arguments: { language: "python", code: code.code },
        signature,
      }
    if (run) {
      const is_error = String(run.outcome) !== "OUTCOME_OK"
      return { type: "code_execution_result", call_id: id, result: run.output ?? "", is_error, signature }
    }
    const tool = String((toolCall ?? toolResponse)?.toolType)
    const { args = {} } = toolCall ?? {}
    const { response = {} } = toolResponse ?? {}
    if (tool === "GOOGLE_SEARCH_WEB") {
      return toolCall
        ? { type: "google_search_call", id, arguments: args, signature }
        : { type: "google_search_result", call_id: id, result: [response], signature }
    }
    if (tool !== "URL_CONTEXT") return undefined
    if (toolCall) return { type: "url_context_call", id, arguments: args, signature }
    return {
      type: "url_context_result",
      call_id: id,
      result: asList(response.url_metadata).map(urlResult),
      signature,
    }
  }
}

/** What a model that is not Gemini reads in place of a step. A search's or a page's content is not in its steps. */
function textOf(step: JsonObject): string | undefined {
  if (step.type === "code_execution_call")
    return `\n\`\`\`python\n${asJsonText(valueAt(step, "arguments.code"))}\n\`\`\`\n`
  if (step.type === "code_execution_result") return `\nOutput:\n\`\`\`\n${asJsonText(step.result)}\n\`\`\`\n`
  return undefined
}

/** The part for a hosted tool's step in a history, or `undefined` if it is no such step. */
export function readHostedStep(step: JsonObject): NativePart | undefined {
  const name = asJsonText(step.type)
  if (!HOSTED_STEP.test(name)) return undefined
  const text = textOf(step)
  // Google's search shows the client no results, and the answer that came of them is in the history.
  const common = { type: "native", name, text, carried: text === undefined } as const
  const { part } = openSignature(step.signature)
  if (isObject(part)) return { ...common, protocol: GEMINI, value: part }
  return { ...common, protocol: INTERACTIONS, value: step }
}
