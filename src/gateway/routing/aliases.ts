/** Whether a name fits a pattern in which `*` stands for any text. */
export function fits(pattern: string, name: string): boolean {
  const [first = "", ...middle] = pattern.split("*")
  const last = middle.pop()
  if (last === undefined) return name === first
  if (!name.startsWith(first)) return false
  let at = first.length
  for (const piece of middle) {
    const found = name.indexOf(piece, at)
    if (found < 0) return false
    at = found + piece.length
  }
  return name.length - last.length >= at && name.endsWith(last)
}

function specificity(pattern: string): number {
  return pattern.includes("*") ? pattern.replaceAll("*", "").length : Number.MAX_SAFE_INTEGER
}

/** Other names for models. Where several fit, the one with the most literal characters wins. */
export class Aliases<Model> {
  readonly #rows: { pattern: string; model: Model }[] = []

  add(pattern: string, model: Model): void {
    this.#rows.push({ pattern, model })
    this.#rows.sort((a, b) => specificity(b.pattern) - specificity(a.pattern))
  }

  find(name: string, wildcards: boolean): Model | undefined {
    return this.#rows.find(({ pattern }) => (wildcards || !pattern.includes("*")) && fits(pattern, name))
      ?.model
  }
}
