import { isNativeTo } from "../../../adapters/gemini/interactions/protocol.js"
import { lostContext } from "../../../adapters/internal/losses.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { StreamChunk } from "../../../adapters/internal/response.js"
import { SEARCH_DIALECTS } from "../../../adapters/search/dialects.js"
import { holdsOwnSearch, replaySearches } from "../../../adapters/search/replay.js"
import { describeOutcome, type SearchOutcome } from "../../../adapters/search/web-search.js"
import { randomId } from "../../../adapters/util/ids.js"
import { lookup } from "../../../adapters/util/json.js"
import { askedQuery, findHostedSearch, functionName, type HostedSearch } from "../search/hosted-search.js"
import { SearchLoop } from "../search/search-loop.js"
import { SearchReply } from "../search/search-reply.js"
import type { RoutingContext, Stage } from "../stage.js"
import { inRounds } from "./rounds.js"

const NOT_CONFIGURED: SearchOutcome = {
  type: "failure",
  code: "unavailable",
  reason: "this model has no search of its own, and Dragoman's configuration has no [search] table.",
}

/** Answers a client's hosted web search for a model that has none. */
export const search: Stage = (next) => (request, context) => {
  const dialect = lookup(SEARCH_DIALECTS, request.protocol)
  if (!dialect) return next(request, context)
  const { search: engine, first } = context.chain
  const hasOwn = isNativeTo(request.protocol, first.backend.protocol) && !engine?.config.always
  const hosted =
    hasOwn || (request.settings.choices ?? 1) > 1 ? undefined : findHostedSearch(request, dialect)
  if (hosted && engine) return new SearchLoop(request, hosted, engine, inRounds(context)).run(next)
  if (hosted && isOnlyForSearch(request, hosted)) return answerUnavailable(request, hosted, context)
  if (!holdsOwnSearch(request.messages, dialect)) return next(request, context)
  return next(
    { ...request, messages: replaySearches(request.messages, dialect, functionName(request)) },
    context,
  )
}

/** The client would take any answer to such a request for results. Others are served without the tool. */
function isOnlyForSearch(
  { tools, messages, toolChoice }: InternalRequest,
  { forced }: HostedSearch,
): boolean {
  const turns = messages.filter(({ role }) => role !== "system").length
  return forced || (tools.length === 1 && turns === 1 && toolChoice?.type !== "none")
}

async function* answerUnavailable(
  request: InternalRequest,
  { dialect, tool }: HostedSearch,
  { losses, strict, chain }: RoutingContext,
): AsyncIterable<StreamChunk[]> {
  const path = `tools[${request.tools.indexOf(tool)}].${tool.name}`
  // A fallback that cannot search is skipped, so that the client learns why the model that can has failed.
  if (chain.failed) throw lostContext(path, "nobody runs this tool for this model")
  losses.add(path, "dropped", "hosted-tool")
  if (strict) losses.assertFaithful()
  const reply = new SearchReply(request.protocol, dialect)
  const [id, query] = [randomId(dialect.idPrefix).slice(0, 36), askedQuery(request)]
  const shown = reply.beginSearch(id, query)
  yield [
    ...reply.start(),
    ...shown.chunks,
    ...shown.end({ id, query, outcome: NOT_CONFIGURED }),
    ...reply.say(describeOutcome(NOT_CONFIGURED)),
    ...reply.end({ reason: "stop" }),
  ]
}
