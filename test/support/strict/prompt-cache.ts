import { blocksOf } from "./anthropic.js"

const LOOKBACK = 20
const LEAST_TOKENS = 1024

/** Anthropic's prompt cache as its documentation describes it. Given a request's body, it gives that request's usage. */
export function promptCache() {
  const entries = new Set()
  return (body) => {
    const blocks = [
      ...(body.tools ?? []),
      ...blocksOf(body.system),
      ...body.messages.flatMap(({ role, content, ...rest }) => [
        ...blocksOf(content).map((block) => ({ role, ...block })),
        ...(rest.tool_calls ?? []),
      ]),
    ]
    let text = ""
    const prefixes = blocks.map(({ cache_control, ...block }) => {
      text += JSON.stringify(block)
      return text
    })
    const marks = [...blocks.keys()].filter(
      (at) => blocks[at].cache_control || (body.cache_control && at === blocks.length - 1),
    )
    const tokensTo = (at) => Math.ceil((prefixes[at]?.length ?? 0) / 4)
    const found = [...blocks.keys()].findLast(
      (at) => entries.has(prefixes[at]) && marks.some((mark) => mark >= at && mark - at < LOOKBACK),
    )
    const written = marks.filter((at) => tokensTo(at) >= LEAST_TOKENS)
    for (const at of written) entries.add(prefixes[at])
    const read = tokensTo(found)
    const created = Math.max(tokensTo(written.at(-1)) - read, 0)
    return {
      input_tokens: tokensTo(blocks.length - 1) - read - created,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: created,
    }
  }
}
