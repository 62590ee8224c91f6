import { invalid } from "../../internal/errors.js"
import type { Losses } from "../../internal/losses.js"
import type { Part, Seal } from "../../internal/parts.js"
import type { Message } from "../../internal/request.js"
import { spelling } from "../../internal/spelling.js"
import { openCapsule } from "../../seals/capsule.js"
import { type PartWithCapsule, readSeal, restoreSeals } from "../../seals/seals.js"
import { asList, isObject, type JsonObject, stringsUnder } from "../../util/json.js"
import { asJsonText } from "../../util/json-text.js"
import { anyObject, check } from "../../util/validate.js"
import { GEMINI, THOUGHT } from "../protocol.js"
import { readHostedStep } from "./hosted-steps.js"
import { isContentBlock, parseContent, parseContents } from "./parse-content.js"
import { callSchema, resultSchema, thoughtSchema } from "./schema.js"

/** An item of `input` as a step. Content on its own is the user's, and a turn has a role in place of a type. */
function asStep(item: JsonObject): JsonObject {
  if (isContentBlock(item)) return { type: "user_input", content: [item] }
  if (item.type !== undefined || (item.role !== "user" && item.role !== "model")) return item
  return { type: item.role === "user" ? "user_input" : "model_output", content: item.content }
}

export function inputItems(input: unknown): unknown[] {
  return typeof input === "string" ? [{ type: "text", text: input }] : asList(input)
}

/** A request's `input` as the steps to store. Neighbouring content blocks are one step. */
export function inputSteps(input: unknown): JsonObject[] {
  const steps: JsonObject[] = []
  let blocks: JsonObject[] | undefined
  for (const item of inputItems(input).filter(isObject)) {
    if (isContentBlock(item) && blocks) blocks.push(item)
    else {
      blocks = isContentBlock(item) ? [item] : undefined
      steps.push(blocks ? { type: "user_input", content: blocks } : asStep(item))
    }
  }
  return steps
}

function parseResult(step: JsonObject, path: string, losses: Losses): Part {
  const { call_id, name, result, is_error } = check(resultSchema, step, path)
  const isBlocks = Array.isArray(result) && result.length > 0 && result.every(isContentBlock)
  const content = parseContents(isBlocks ? result : asJsonText(result), `${path}.result`, losses)
  return { type: "tool-result", callId: call_id, name, content, isError: is_error || undefined }
}

/** The model's steps between two of the user's, which make one assistant message. */
class ModelTurn {
  readonly #parts: PartWithCapsule[] = []
  /** Google puts a signature in a thought step, where `generateContent` has it on the part that follows. */
  #signature?: Seal

  constructor(private readonly losses: Losses) {}

  add(step: JsonObject, path: string): void {
    if (step.type === "thought") this.#addThought(step, path)
    else if (step.type === "function_call") this.#addCall(step, path)
    else if (step.type === "model_output")
      for (const part of parseContents(step.content, `${path}.content`, this.losses)) this.#addSigned(part)
    else {
      const part = readHostedStep(step)
      if (!part)
        throw invalid(`${path}.type`, `${JSON.stringify(step.type)} is not a supported step or content`)
      this.#parts.push({ part })
    }
  }

  parts(): Part[] {
    return restoreSeals(this.#parts)
  }

  #addThought(step: JsonObject, path: string): void {
    const { signature, summary } = check(thoughtSchema, step, path)
    const text = stringsUnder(summary, "text").join("")
    const capsule = signature ? openCapsule(signature) : undefined
    if (signature && !capsule) this.#signature = { ...THOUGHT, data: signature }
    if (text || capsule) this.#parts.push({ part: { type: "reasoning", text }, capsule })
  }

  #addCall(step: JsonObject, path: string): void {
    const { id, name, arguments: given = {}, signature } = check(callSchema, step, path)
    this.#signature = readSeal(signature, THOUGHT).seal ?? this.#signature
    this.#addSigned({ type: "tool-call", id, name, arguments: asJsonText(given) })
  }

  #addSigned(part: Part): void {
    const seal = this.#signature
    this.#signature = undefined
    if (seal && part.type === "media" && part.source.type === "base64") {
      // Media has no seal, and Gemini wants the signature back with an image that it drew.
      const inlineData = { mimeType: part.source.mediaType, data: part.source.data }
      const content = spelling({ inlineData, thoughtSignature: seal.data }, part.source)
      this.#parts.push({ part: { ...part, extra: { protocol: GEMINI, fields: {}, spellings: { content } } } })
    } else this.#parts.push({ part, capsule: seal && { seal } })
  }
}

/** Neighbouring items of one of these kinds share a message. */
type Run = "content" | "results" | ModelTurn

export function parseInput(input: unknown, losses: Losses): Message[] {
  const messages: Message[] = []
  let run: Run | undefined

  function endRun(): void {
    if (!(run instanceof ModelTurn)) return
    const message = messages.pop() as Message
    const parts = run.parts()
    // A model that reaches its token limit while thinking may leave only a signature.
    if (parts.length > 0) messages.push({ ...message, parts })
  }

  function startRun(next: Run | undefined, path: string): void {
    endRun()
    run = next
    messages.push({ role: next instanceof ModelTurn ? "assistant" : "user", parts: [], path })
  }

  function addUserParts(kind: Run | undefined, parts: Part[], path: string): void {
    if (!kind || run !== kind) startRun(kind, path)
    for (const part of parts) messages.at(-1)?.parts.push(part)
  }

  for (const [at, value] of inputItems(input).entries()) {
    const path = Array.isArray(input) ? `input[${at}]` : "input"
    const item = check(anyObject, value, path)
    if (item.parts) throw invalid(`${path}.parts`, "belongs to generateContent. Use content")
    const step = asStep(item)
    if (isContentBlock(item)) addUserParts("content", [parseContent(item, path, losses)], path)
    else if (step.type === "function_result") addUserParts("results", [parseResult(step, path, losses)], path)
    else if (step.type === "user_input")
      addUserParts(undefined, parseContents(step.content, `${path}.content`, losses), path)
    else {
      const turn = run instanceof ModelTurn ? run : new ModelTurn(losses)
      if (turn !== run) startRun(turn, path)
      turn.add(step, path)
    }
  }
  endRun()
  if (messages.length === 0) throw invalid("input", "must hold at least one step or content block")
  return messages
}
