import type { Source } from "./lookup.js"

/** Leads are grouped by how many characters agree. Each group starts with an assumed chance of being right. */
const GROUPS: Record<Source, [agreedBelow: number, assumed: number][]> = {
  copy: [
    [12, 0.25],
    [24, 0.45],
    [48, 0.7],
    [128, 0.88],
    [Number.POSITIVE_INFINITY, 0.96],
  ],
  outline: [
    [12, 0.5],
    [Number.POSITIVE_INFINITY, 0.8],
  ],
}

/** The assumed chance counts as much as this many tokens. */
const ASSUMED_WEIGHT = 4
/** Each token makes the earlier ones of its group count this much, so that a change of habit shows. */
const DECAY = 0.98

/** Measures, for one answer, how often a lead's next token is the one that the model writes. */
export class Acceptance {
  readonly #groups = {
    copy: GROUPS.copy.map(([below, assumed]) => ({ below, assumed, hits: 0, tries: 0 })),
    outline: GROUPS.outline.map(([below, assumed]) => ({ below, assumed, hits: 0, tries: 0 })),
  }

  chance(source: Source, agreed: number): number {
    const { assumed = 0, hits = 0, tries = 0 } = this.#groupOf(source, agreed) ?? {}
    return (hits + assumed * ASSUMED_WEIGHT) / (tries + ASSUMED_WEIGHT)
  }

  record(source: Source, agreed: number, wasRight: boolean): void {
    const group = this.#groupOf(source, agreed)
    if (!group) return
    group.hits = group.hits * DECAY + Number(wasRight)
    group.tries = group.tries * DECAY + 1
  }

  #groupOf(source: Source, agreed: number) {
    return this.#groups[source].find(({ below }) => agreed < below)
  }
}
