import type { InternalRequest } from "../../../internal/request.js"
import type { InternalResponse } from "../../../internal/response.js"
import { carrierFor } from "../../../seals/seals.js"
import type { JsonObject } from "../../../util/json.js"
import type { ReplyContext } from "../../../wire.js"
import { Draft, isShown } from "./build-response.js"

export function formatResponse(
  response: InternalResponse,
  request: InternalRequest,
  context: ReplyContext,
): JsonObject {
  const draft = new Draft(request, context)
  const { parts, finish, logprobs } = response.choices[0] ?? { parts: [], finish: { reason: "stop" } }
  const firstText = parts.find((part) => part.type === "text" && part.text)
  for (const part of parts) {
    const carried = carrierFor(part)
    if (carried?.on === "call") draft.addCarrier(carried)
    if (isShown(part)) draft.add(part, draft.nextId(part), part === firstText ? logprobs : undefined)
    if (carried?.on === "text") draft.addCarrier(carried)
  }
  return draft.finish(finish, response)
}
