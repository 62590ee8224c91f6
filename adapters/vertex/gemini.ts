import type { Content, Part } from "@google/genai"
import { createEventReader } from "../gemini/outbound/read-reply.js"
import { rules, writeRequest } from "../gemini/outbound/write-request.js"
import type { Codec } from "../provider.js"
import { omit, unlessBlank } from "../util/json.js"
import { modelPath, parseModel } from "./paths.js"

/** Vertex refuses the id of a call or a result, and pairs them by their order. */
function withoutIds(part: Part): Part {
  const { functionCall, functionResponse } = part
  if (functionCall) return { ...part, functionCall: { ...functionCall, id: undefined } }
  return functionResponse ? { ...part, functionResponse: { ...functionResponse, id: undefined } } : part
}

function withResultsInOrder({ parts = [] }: Content, before: Content | undefined): Part[] {
  const calls = before?.parts ?? []
  const places = new Map(calls.map(({ functionCall }, at) => [functionCall?.id, at]))
  const place = ({ functionResponse }: Part): number =>
    (functionResponse?.id ? places.get(functionResponse.id) : undefined) ?? calls.length
  return parts.toSorted((a, b) => place(a) - place(b))
}

export const geminiCodec: Codec = {
  rules,
  createEventReader,
  writeRequest(request, target, losses) {
    const { body } = writeRequest(request, target, losses)
    const contents = (body.contents as Content[]).map((content, at, all) => ({
      ...content,
      parts: withResultsInOrder(content, all[at - 1]).map(withoutIds),
    }))
    // Vertex has no such flag.
    const toolConfig = unlessBlank(omit(body.toolConfig ?? {}, ["includeServerSideToolInvocations"]))
    const method = request.delivery.stream ? "streamGenerateContent?alt=sse" : "generateContent"
    return { path: modelPath(parseModel(target.model), method), body: { ...body, contents, toolConfig } }
  },
}
