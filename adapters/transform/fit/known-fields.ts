import type { Extra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { Part } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import { omit, pick } from "../../util/json.js"
import { reportUnmodelled } from "../report-extra.js"

/** For a provider that refuses any field it does not know: removes the unmodelled ones that are not in `known`. */
export function keepKnownFields(
  request: InternalRequest,
  known: readonly string[],
  losses: Losses,
): InternalRequest {
  function prune<Holder extends { extra?: Extra }>(holder: Holder, path: string): Holder {
    const { extra } = holder
    if (!extra) return holder
    const { fields } = extra
    reportUnmodelled({ ...extra, fields: omit(fields, known) }, path, losses)
    return {
      ...holder,
      extra: { ...extra, fields: pick(fields, known), nested: undefined },
    }
  }
  const prunePart = (part: Part, path: string): Part =>
    prune(
      part.type === "tool-result"
        ? { ...part, content: part.content.map((item) => prune(item, path)) }
        : part,
      path,
    )
  return {
    ...prune(request, ""),
    tools: request.tools.map((tool, at) => (tool.type === "native" ? tool : prune(tool, `tools[${at}]`))),
    messages: request.messages.map((message) => ({
      ...prune(message, message.path),
      parts: message.parts.map((part) => prunePart(part, message.path)),
    })),
  }
}
