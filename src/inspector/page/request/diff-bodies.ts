import { type Leaf, leavesOf } from "../../leaves.js"

/** One difference. `count` is how often it occurs: the same change to the same field of several messages. */
export interface BodyChange {
  kind: "removed" | "added" | "changed" | "moved"
  was?: Leaf
  now?: Leaf
  count: number
}

/** In characters. A shorter value, such as `1` or `user`, may be in two fields by chance, so it shows no move. */
const DISTINCTIVE = 12

const patternOf = (leaf?: Leaf): string | undefined => leaf?.path.replace(/\[\d+\]/g, "[]")
/** `max_tokens` and `maxTokens` are one name. */
const fieldOf = ({ path }: Leaf): string =>
  path
    .slice(path.lastIndexOf(".") + 1)
    .replace(/[\d_[\]]/g, "")
    .toLowerCase()
const textOf = ({ value }: Leaf): string => JSON.stringify(value)

/** How a value of the client's is found again in the provider's request, the surest way first. */
const MATCHES: { kind?: BodyChange["kind"]; signatureOf(leaf: Leaf): string | undefined }[] = [
  // A message that only has another index, because a system prompt went before it, is unchanged.
  { signatureOf: (leaf) => `${patternOf(leaf)} ${textOf(leaf)}` },
  { kind: "moved", signatureOf: (leaf) => `${fieldOf(leaf)} ${textOf(leaf)}` },
  { kind: "moved", signatureOf: (leaf) => (textOf(leaf).length >= DISTINCTIVE ? textOf(leaf) : undefined) },
  { kind: "changed", signatureOf: ({ path }) => path },
]

/** Takes each pair that agrees in `signatureOf` out of the two sets. */
function takePairs(
  olds: Set<Leaf>,
  news: Set<Leaf>,
  signatureOf: (leaf: Leaf) => string | undefined,
): [Leaf, Leaf][] {
  const candidates = new Map<string | undefined, Leaf[]>()
  for (const leaf of [...news].reverse()) {
    const key = signatureOf(leaf)
    if (!candidates.has(key)) candidates.set(key, [])
    if (key !== undefined) candidates.get(key)?.push(leaf)
  }
  const pairs: [Leaf, Leaf][] = []
  for (const was of olds) {
    const now = candidates.get(signatureOf(was))?.pop()
    if (!now) continue
    pairs.push([was, now])
    olds.delete(was)
    news.delete(now)
  }
  return pairs
}

/** Compares two bodies value by value. A diff of lines would mark nearly all of a request that has changed protocol. */
export function diffBodies(received: unknown, sent: unknown): BodyChange[] {
  const [olds, news] = [new Set(leavesOf(received)), new Set(leavesOf(sent))]
  const changes = new Map<string, BodyChange>()
  function add(kind: BodyChange["kind"], was?: Leaf, now?: Leaf): void {
    const key = JSON.stringify([kind, patternOf(was), patternOf(now)])
    const change = changes.get(key) ?? { kind, was, now, count: 0 }
    change.count++
    changes.set(key, change)
  }
  for (const { kind, signatureOf } of MATCHES)
    for (const pair of takePairs(olds, news, signatureOf)) if (kind) add(kind, ...pair)
  for (const was of olds) add("removed", was)
  for (const now of news) add("added", undefined, now)
  const order = ["removed", "changed", "added", "moved"]
  return [...changes.values()].sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind))
}
