import { extraOf } from "../../internal/extra.js"
import {
  contentOf,
  isContent,
  type MediaSource,
  type Part,
  type PartOf,
  partsOf,
} from "../../internal/parts.js"
import type { Message } from "../../internal/request.js"
import { spelling } from "../../internal/spelling.js"
import { type PartWithCapsule, readSeal, restoreSeals } from "../../seals/seals.js"
import { OpenCalls } from "../../shared/history.js"
import { mediaKind, mediaTypeOf } from "../../shared/media.js"
import { positionalId } from "../../util/ids.js"
import { isObject, type JsonObject, lookup } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import { asJsonText } from "../../util/json-text.js"
import { check } from "../../util/validate.js"
import { GEMINI, THOUGHT, UNSIGNED } from "../protocol.js"
import { contentSchema, partSchema } from "./schema.js"

/** Only Google can fetch these. */
export const GOOGLE_FILE = /^(gs:|files\/|https:\/\/generativelanguage\.googleapis\.com\/)/
/** The keys under which clients put a result that is plain text. */
const RESULT_KEYS = ["output", "result", "content", "response", "return_value", "error"]

function resultText(response: unknown): string {
  if (!isObject(response)) return asJsonText(response)
  const [only, ...others] = Object.entries(response)
  if (!only) return ""
  return others.length === 0 && RESULT_KEYS.includes(only[0]) && typeof only[1] === "string"
    ? only[1]
    : stringifyJson(response)
}

/** What a model of another protocol gets for code that Google has run, or for its output. */
function codeText({ executableCode, codeExecutionResult }: JsonObject): string | undefined {
  if (isObject(executableCode)) return `Code that was run:\n${executableCode.code}\n`
  return isObject(codeExecutionResult) ? `Its output:\n${codeExecutionResult.output ?? ""}\n` : undefined
}

type Turn = Pick<Message, "role" | "path"> & { parts: [value: unknown, path: string][] }

/** Reads `contents`. Calls and results there may have no ids, so it pairs them itself. */
class ContentReader {
  readonly #calls = new OpenCalls()
  #turns = 0

  message({ role, parts, path }: Turn): Message {
    const turn = this.#turns++
    const parsed = parts.map(([value, at], index) => this.#part(value, at, positionalId(turn, index)))
    const restored = restoreSeals(role === "assistant" ? joinStreamedParts(parsed) : parsed)
    this.#calls.open(partsOf(restored, "tool-call"))
    return { role, parts: restored, path }
  }

  #part(value: unknown, path: string, fallbackId: string): PartWithCapsule {
    const wire = check(partSchema, value, path)
    const {
      text,
      thought,
      thoughtSignature,
      inlineData,
      fileData,
      functionCall,
      functionResponse,
      ...fields
    } = wire
    const capsule = readSeal(thoughtSignature === UNSIGNED ? undefined : thoughtSignature, THOUGHT)
    const extra = extraOf(GEMINI, fields)
    if (functionCall) {
      const { id, name, args = {} } = functionCall
      return {
        part: { type: "tool-call", id: id || fallbackId, name, arguments: stringifyJson(args), extra },
        capsule,
      }
    }
    if (functionResponse) {
      const { id, name, response, parts = [], ...others } = functionResponse
      const attached = parts.map(
        (item, at) => this.#part(item, `${path}.functionResponse.parts[${at}]`, fallbackId).part,
      )
      const content = [{ type: "text", text: resultText(response) } as const, ...attached.filter(isContent)]
      const isError = isObject(response) && response.error != null ? true : undefined
      const callId = this.#calls.answer(id, name) ?? fallbackId
      const part: Part = { type: "tool-result", callId, name, content, isError }
      part.extra = extraOf(GEMINI, fields, {
        nested: { functionResponse: others },
        spellings: { content: spelling({ functionResponse }, contentOf(part)) },
      })
      return { part }
    }
    const source: MediaSource | undefined = inlineData
      ? {
          type: "base64",
          mediaType: inlineData.mimeType,
          data: inlineData.data.replaceAll("-", "+").replaceAll("_", "/"),
        }
      : fileData && !GOOGLE_FILE.test(fileData.fileUri)
        ? { type: "url", url: fileData.fileUri, mediaType: fileData.mimeType }
        : undefined
    if (source) {
      const content = spelling({ inlineData, fileData, thoughtSignature }, source)
      return {
        part: {
          type: "media",
          kind: mediaKind(mediaTypeOf(source)),
          source,
          filename: (inlineData ?? fileData)?.displayName,
          extra: extraOf(GEMINI, fields, { spellings: { content } }),
        },
      }
    }
    const [name] = Object.keys(fileData ? { fileData } : fields)
    if (text === undefined && name)
      return {
        part: { type: "native", protocol: GEMINI, name, value: wire as JsonObject, text: codeText(fields) },
      }
    return { part: { type: thought ? "reasoning" : "text", text: text ?? "", extra }, capsule }
  }
}

function isTextOrReasoning(part: Part): part is PartOf<"text" | "reasoning"> {
  return part.type === "text" || part.type === "reasoning"
}

/**
 * Clients store a streamed reply as one part for each chunk. This joins those parts again. A signature ends
 * the text that it is on.
 */
function joinStreamedParts(parsed: readonly PartWithCapsule[]): PartWithCapsule[] {
  const joined: PartWithCapsule[] = []
  for (const next of parsed) {
    const last = joined.at(-1)
    const continues =
      last && !last.capsule?.seal && !next.capsule?.before && !last.part.extra && !next.part.extra
    if (
      continues &&
      isTextOrReasoning(last.part) &&
      isTextOrReasoning(next.part) &&
      last.part.type === next.part.type
    ) {
      last.part = { ...last.part, text: last.part.text + next.part.text }
      last.capsule = { before: last.capsule?.before, seal: next.capsule?.seal }
    } else joined.push({ ...next })
  }
  return joined
}

/** Any other role is the user's. */
const ROLES: Record<string, Message["role"]> = {
  model: "assistant",
  assistant: "assistant",
  system: "system",
}

export function parseContents(
  contents: readonly unknown[],
  system: { parts?: unknown[] } | undefined,
): Message[] {
  const turns: Turn[] = []
  function add(role: Message["role"], given: unknown[] = [], path: string): void {
    const parts: Turn["parts"] = given.map((part, at) => [part, `${path}.parts[${at}]`])
    const last = turns.at(-1)
    // Google's SDKs keep each chunk of a streamed reply as a content of its own.
    if (role === "assistant" && last?.role === role) last.parts.push(...parts)
    else turns.push({ role, parts, path })
  }
  if (system?.parts?.length) add("system", system.parts, "systemInstruction")
  for (const [index, value] of contents.entries()) {
    const path = `contents[${index}]`
    const { role, parts } = check(contentSchema, value, path)
    add(lookup(ROLES, role) ?? "user", parts, path)
  }
  const reader = new ContentReader()
  return turns.map((turn) => reader.message(turn))
}
