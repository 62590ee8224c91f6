import { ProxyError } from "../../../adapters/internal/errors.js"
import { lostContext } from "../../../adapters/internal/losses.js"
import { joinText, partsOf } from "../../../adapters/internal/parts.js"
import type { InternalRequest, Message, NativeTool } from "../../../adapters/internal/request.js"
import type { Choice, StreamChunk } from "../../../adapters/internal/response.js"
import { type Page, pagesOf, readCitations } from "../../../adapters/replies/citations.js"
import { SEARCH_DIALECTS } from "../../../adapters/search/dialects.js"
import { describeOutcome, type SearchOutcome } from "../../../adapters/search/web-search.js"
import { fold } from "../../../adapters/stream/fold.js"
import { randomId } from "../../../adapters/util/ids.js"
import { lookup } from "../../../adapters/util/json.js"
import type { Generate, RoutingContext } from "../stage.js"
import { collect } from "../summarize.js"
import { askedQuery, type HostedSearch } from "./hosted-search.js"
import { SearchReply } from "./search-reply.js"

// A request that is only for a search, on a server with no `[search]`.

/** Gemini's search cannot be forced, and some models refuse to be. */
const ASK_TO_SEARCH: Message = {
  role: "system",
  parts: [{ type: "text", text: "Search the web before you answer." }],
  path: "tools",
}

interface Answer {
  outcome: SearchOutcome
  choice?: Choice
  end?: StreamChunk
}

function unavailable(cause: string): SearchOutcome {
  const reason = `${cause}, and Dragoman's configuration has no [search] table.`
  return { type: "failure", code: "unavailable", reason }
}

/** The hosted search of the model's provider, if its protocol has one that can do what the client asks. */
function providerTool({ options }: HostedSearch, { chain }: RoutingContext): NativeTool | undefined {
  const { backend } = chain.first
  if (backend.kind !== "remote") return undefined
  const tool = lookup(SEARCH_DIALECTS, backend.protocol)?.writeTool(options)
  return tool && { type: "native", protocol: backend.protocol, ...tool }
}

/** The pages that the answer cites, and then the others that the provider's search found. */
function pagesIn({ parts, finish }: Choice, { protocol }: NativeTool): Page[] {
  const text = joinText(parts, "")
  const cited = [...parts, finish].flatMap(({ extra }) => readCitations(extra?.fields ?? {}, text).citations)
  const found = partsOf(parts, "native").flatMap((part) => {
    const outcome = lookup(SEARCH_DIALECTS, protocol)?.readPart?.(part)?.outcome
    return outcome?.type === "results" ? outcome.results.filter(({ url }) => url) : []
  })
  return pagesOf([...cited, ...found])
}

async function askProvider(
  next: Generate,
  request: InternalRequest,
  tool: NativeTool,
  context: RoutingContext,
): Promise<Answer> {
  const asked: InternalRequest = {
    ...request,
    protocol: tool.protocol,
    headers: undefined,
    messages: [ASK_TO_SEARCH, ...request.messages],
    tools: [tool],
    toolChoice: undefined,
  }
  let chunks: StreamChunk[]
  try {
    chunks = await collect(next(asked, context))
  } catch (error) {
    if (!(error instanceof ProxyError) || error.kind !== "invalid-request") throw error
    return { outcome: unavailable(`this model's provider refused to search (${error.message})`) }
  }
  const [choice] = fold(chunks).choices
  const results = choice ? pagesIn(choice, tool).map((page) => ({ ...page, snippet: "" })) : []
  const end = chunks.at(-1)
  // An answer with no sources may be the model's recollection, from a server that ignores the tool.
  if (results.length === 0) return { outcome: unavailable("this model's provider gave no sources"), end }
  return { outcome: { type: "results", results }, choice, end }
}

/** Has the provider search in its own protocol, and shows that in the client's. If it cannot, the search fails. */
export async function* searchAtProvider(
  next: Generate,
  request: InternalRequest,
  hosted: HostedSearch,
  context: RoutingContext,
): AsyncIterable<StreamChunk[]> {
  const { losses } = context
  const tool = providerTool(hosted, context)
  const path = `tools[${request.tools.indexOf(hosted.tool)}].${hosted.tool.name}`
  if (tool && request.tools.length > 1) losses.add("tools", "ignored", "withheld-tools")
  const { outcome, choice, end }: Answer = tool
    ? await askProvider(next, request, tool, context)
    : { outcome: unavailable("this model has no search of its own") }
  // A fallback that cannot search is skipped, so that the client learns why the model that can has failed.
  if (!choice && context.chain.failed) throw lostContext(path, "nobody runs this tool for this model")
  if (!choice) losses.add(path, "dropped", "hosted-tool")
  if (context.strict) losses.assertFaithful()

  const reply = new SearchReply(request.protocol, hosted.dialect)
  if (end) reply.pass(end, () => true)
  const [id, query] = [randomId(hosted.dialect.idPrefix).slice(0, 36), askedQuery(request)]
  const shown = reply.beginSearch(id, query)
  yield [
    ...reply.start(),
    ...shown.chunks,
    ...shown.end({ id, query, outcome }),
    ...reply.say(choice ? joinText(choice.parts, "") : describeOutcome(outcome)),
    ...reply.end({ reason: choice?.finish.reason ?? "stop" }),
  ]
}
