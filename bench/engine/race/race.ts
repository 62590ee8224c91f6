import { type Counts, rotated, type Timed } from "../contestant.js"
import type { Options } from "../options.js"
import { Random } from "../random.js"
import type { Vocabulary } from "../stand-in/vocabulary.js"
import type { Entrant } from "./entrant.js"
import { ROWS, type Row, type Trial } from "./rows.js"
import type { Measurement } from "./scoreboard.js"

/** The sum of each count that any of the answers has. */
function totals(answers: Timed[]): Partial<Counts> {
  const sums: Partial<Counts> = {}
  for (const name of ["tokens", "promptTokens", "cachedTokens", "drafted", "accepted"] as const) {
    for (const { [name]: count } of answers) if (count !== undefined) sums[name] = (sums[name] ?? 0) + count
  }
  return sums
}

export class Race {
  readonly #rows: Row[]

  constructor(
    private readonly options: Options,
    private readonly vocabulary: Vocabulary,
    private readonly scale: number,
  ) {
    this.#rows = ROWS.filter(({ name }) => options.rows.some((start) => name.startsWith(start)))
    if (this.#rows.length === 0)
      throw new Error(`The race's rows are ${ROWS.map(({ name }) => name).join(", ")}`)
  }

  /** The entrants take turns at each round of each row, in a rotating order. */
  async run(entrants: Entrant[]): Promise<void> {
    for (const row of this.#rows) {
      const rounds = Math.min(this.options.rounds, row.mostRounds ?? Number.POSITIVE_INFINITY)
      for (let round = 0; round < rounds; round++) {
        for (const entrant of rotated(entrants, round)) {
          await entrant.attempt(row.name, async () =>
            entrant.record(await this.#measure(entrant, row, round)),
          )
          if (entrants.length > 1) await entrant.server.settle()
        }
      }
    }
  }

  async #measure(entrant: Entrant, { name, unit, measure }: Row, round: number): Promise<Measurement> {
    const answers: Timed[] = []
    const trial: Trial = {
      round,
      scale: this.scale,
      vocabulary: this.vocabulary,
      random: new Random(`${name} ${round}`),
      restart: () => entrant.restart(),
      async chat(messages, fields) {
        const answer = await entrant.chat(messages, fields)
        answers.push(answer)
        return answer
      },
    }
    return { row: name, unit, round, value: await measure(trial), ...totals(answers) }
  }
}
