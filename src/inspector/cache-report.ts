import { isObject, tryParse } from "../../adapters/util/json.js"
import type { CacheReport } from "./api.js"
import type { Trace } from "./trace.js"

/** The fields of any protocol that make up a prompt, in the order that providers' caches read them. */
const PROMPT_FIELDS = [
  "tools",
  "system",
  "instructions",
  "systemInstruction",
  "messages",
  "input",
  "contents",
  "prompt",
]
/** These marks move with every turn, and are no part of the text. */
const MARKS = ["cache_control", "prompt_cache_breakpoint"]
const EXCERPT = 240
/** Each must be parsed, and a conversation's last turn is seldom further back. */
const COMPARED = 12

type Leaf = [path: string, text: string]

function* leavesOf(value: unknown, path: string): Iterable<Leaf> {
  if (Array.isArray(value)) for (const [at, item] of value.entries()) yield* leavesOf(item, `${path}[${at}]`)
  else if (isObject(value)) {
    for (const [key, member] of Object.entries(value))
      if (!MARKS.includes(key)) yield* leavesOf(member, `${path}.${key}`)
  } else if (value !== undefined) yield [path, String(value)]
}

function promptOf({ sent }: Trace): Leaf[] {
  if (sent?.kind === "prompt") return [["", sent.text]]
  const body = tryParse(sent?.text ?? "")
  return isObject(body) ? PROMPT_FIELDS.flatMap((field) => [...leavesOf(body[field], field)]) : []
}

/** How much of an earlier prompt a later one repeats and, unless it only adds to it, where they part. */
function compare(earlier: Leaf[], later: Leaf[]): { shared: number; change?: CacheReport["change"] } {
  let shared = 0
  for (const [at, [oldPath, was]] of earlier.entries()) {
    const [path = oldPath, now = ""] = later[at] ?? []
    let same = 0
    while (path === oldPath && same < was.length && was[same] === now[same]) same++
    shared += same
    if (same === was.length && path === oldPath && (was === now || at === earlier.length - 1)) continue
    const excerpt = (text: string, from: number): string => text.slice(Math.max(0, from), from + EXCERPT)
    return {
      shared,
      change: {
        path,
        before: now.slice(Math.max(0, same - EXCERPT), same),
        was: excerpt(was, same),
        now: excerpt(now, same),
      },
    }
  }
  return { shared }
}

/** Why a request reused what it did. `earlier` holds the traces before it, the newest first. */
export function reportCache(trace: Trace, earlier: Trace[]): CacheReport | undefined {
  const { usage, divergence, sent } = trace
  if (!sent) return undefined
  if (divergence) {
    const where = usage?.cacheMiss ? ` at token ${usage.cacheMiss.token}` : ""
    return {
      verdict: `The prompt parts from the nearest cached one${where}, so all that follows had to be read again.`,
      change: compare(
        [[divergence.path ?? "", divergence.earlier]],
        [[divergence.path ?? "", divergence.later]],
      ).change,
    }
  }
  const own = promptOf(trace)
  // The engine names every miss against what it holds, so where it reused and named none, there was none.
  if (sent.kind === "prompt" && usage?.cacheReadTokens)
    return { verdict: "The prompt continues a cached one, so only its new end was read." }
  const [nearest] = earlier
    .filter(({ cacheScope }) => cacheScope === trace.cacheScope)
    .slice(0, COMPARED)
    .map((other) => compare(promptOf(other), own))
    .sort((a, b) => b.shared - a.shared)
  if (!nearest) return { verdict: "This is the first request seen here from this key to this backend." }
  if (nearest.change)
    return {
      verdict: "The prompt parts from the nearest earlier one, so no cache can serve what follows.",
      change: nearest.change,
    }
  const unserved = usage?.cacheReadTokens
    ? ""
    : " No cached tokens were reported all the same: it may be too short or too old, or caching may be off."
  return { verdict: `The prompt repeats an earlier one whole.${unserved}` }
}
