import { chatCodec } from "../openai/chat/outbound/write-request.js"
import type { Codec } from "../provider.js"
import { type Quirks, withQuirks } from "../transform/quirks.js"
import { lookup } from "../util/json.js"
import { parseModel, rawPredictPath } from "./paths.js"

/** The publishers whose own servers answer at `rawPredict`, and what those take. The others share one route. */
const OWN_SERVERS: Record<string, Quirks> = {
  mistralai: {
    accepts: ["random_seed"],
    rejects: ["seed", "user", "logprobs", "logit_bias", "name", "stream_options"],
    tool_ids: "mistral",
    late_system: false,
  },
  ai21: {},
}

/** The models of other publishers, and open models as a service. All of them speak Chat Completions. */
export const partnerCodec: Codec = {
  rules(target, request) {
    const own = lookup(OWN_SERVERS, parseModel(target.model).publisher)
    const rejects = [...(own?.rejects ?? []), ...(target.quirks.rejects ?? [])]
    const quirks = { ...own, rich_tools: false, ...target.quirks, rejects }
    return withQuirks(chatCodec.rules({ ...target, quirks }, request), { max_tokens_field: "max_tokens" })
  },
  createEventReader: chatCodec.createEventReader,
  writeRequest(request, target, losses) {
    const model = parseModel(target.model)
    const { body } = chatCodec.writeRequest(request, target, losses)
    if (!lookup(OWN_SERVERS, model.publisher)) {
      const name = `${model.publisher}/${model.id}`
      return { path: "/endpoints/openapi/chat/completions", body: { ...body, model: name } }
    }
    // A version, as in `codestral-2@001`, belongs only in the path.
    const name = model.id.replace(/@.*/, "")
    return { path: rawPredictPath(model, request.delivery.stream), body: { ...body, model: name } }
  },
}
