/** What hosts and snapshots add to a model's name, none of which makes it another model. */
const DECORATIONS = [
  /^ft:|:[\w-]*::?[\w:-]+$/g,
  /:(nitro|floor|exacto|online)$/,
  /[-@](\d{8}|\d{4}-\d\d-\d\d|latest|default)$/,
]

export function undecorated(id: string): string {
  return DECORATIONS.reduce((name, decoration) => name.replace(decoration, ""), id)
}

interface Name {
  words: string[]
  /** Major times 100 plus minor: 4.6 is 406, so that 4.10 sorts after it. */
  version?: number
}

/** `us.anthropic.claude-opus-4-6-v1` is version 4.6 of `claude opus`. */
function parseName(id: string): Name {
  const name = undecorated(id.toLowerCase())
    .replace(/^.*\//, "")
    .replace(/^([a-z-]+\.)+(?=[a-z])|(-\d{8})?-v\d(:\w+)*$/g, "")
  const [, major, minor = "0"] = /(?<!\d)(\d\d?)(?:[.-](\d\d?))?(?![\db])/.exec(name) ?? []
  return {
    words: name.split(/[^a-z]+/).filter(Boolean),
    version: major === undefined ? undefined : Number(major) * 100 + Number(minor),
  }
}

/** Lower is nearer. A model is most like the newest one that came before it, and then like one of its own line. */
function distance(asked: Name, known: Name): number {
  const { version: wanted = Number.NaN } = asked
  const behind = wanted - (known.version ?? Number.NaN)
  const inTime = Number.isNaN(behind) ? 5000 - (known.version ?? 0) : behind >= 0 ? behind : 10_000 - behind
  const missing = asked.words.filter((word) => !known.words.includes(word)).length
  const surplus = known.words.filter((word) => !asked.words.includes(word)).length
  const otherGeneration = Math.floor(wanted / 100) !== Math.floor((known.version ?? 0) / 100)
  return Number(otherGeneration && !Number.isNaN(wanted)) * 1e8 + missing * 1e6 + inTime * 10 + surplus
}

/** The known id that an unknown one is most like. It must begin with the same word, such as `claude` or `gpt`. */
export function nearestRelative(id: string, known: Iterable<string>): string | undefined {
  const asked = parseName(id)
  let nearest: { id: string; distance: number } | undefined
  for (const other of known) {
    const name = parseName(other)
    if (name.words[0] !== asked.words[0]) continue
    // Without a version, only the words can show that two models are related.
    if (asked.version === undefined && !asked.words.every((word) => name.words.includes(word))) continue
    const away = distance(asked, name)
    if (!nearest || away < nearest.distance) nearest = { id: other, distance: away }
  }
  return nearest?.id
}
