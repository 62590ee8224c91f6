import { appendFileSync } from "node:fs"
import { figure, median, printTable } from "../../figures.js"
import type { Counts } from "../contestant.js"
import { Dragoman, type Server } from "../servers.js"
import { DEFAULT_PEER } from "./contestants.js"

export type Unit = "tokens/s" | "ms" | "s"

export interface Measurement extends Partial<Counts> {
  row: string
  unit: Unit
  round: number
  value: number
}

/** Keeps the measurements of one table. Each is printed and saved at once, so a run that is cut short loses none. */
export class Scoreboard {
  readonly #measurements: (Measurement & { server: Server })[] = []
  failures = 0

  constructor(
    /** What the table's measurements have in common, such as the model's shape. */
    private readonly conditions: Record<string, string | number>,
    private readonly servers: Server[],
    private readonly resultsFile?: string,
  ) {}

  record(server: Server, measurement: Measurement): void {
    this.#measurements.push({ server, ...measurement })
    this.#save(server, measurement)
    const { row, unit, value, drafted, accepted } = measurement
    const drafts = drafted ? `, ${accepted} of ${drafted} drafted tokens accepted` : ""
    console.log(`${server.name}, ${row}: ${figure(value)} ${unit}${drafts}`)
  }

  recordFailure(server: Server, row: string, error: unknown): void {
    this.failures++
    this.#save(server, { row, error: String(error) })
    console.log(`${server.name}, ${row} failed: ${error}`)
  }

  /** Prints each figure's median. The ratios are for the first Dragoman, and above 1 it is the quicker. */
  print(): void {
    const units = new Map(this.#measurements.map(({ row, unit }) => [row, unit]))
    const names = this.servers.map(({ name }) => name)
    const title = Object.entries(this.conditions).map(([name, value]) => `${name}: ${value}`)
    const rows = [...units].map(([row, unit]) => this.#cells(row, unit))
    printTable(title.join(", "), ["", ...names, "against its defaults", "against its best"], rows)
  }

  #cells(row: string, unit: Unit): string[] {
    const medians = new Map<Server, number>()
    for (const server of this.servers) {
      const own = this.#measurements.filter((one) => one.server === server && one.row === row)
      if (own.length > 0) medians.set(server, median(own.map(({ value }) => value)))
    }
    const ours = this.servers.find((server) => server instanceof Dragoman)
    const own = ours && medians.get(ours)
    const ratios = [...medians]
      .filter(([server]) => own && !(server instanceof Dragoman))
      .map(([{ name }, value]) => ({ name, ratio: (Number(own) / value) ** (unit === "tokens/s" ? 1 : -1) }))
    const defaults = ratios.find(({ name }) => name === DEFAULT_PEER)
    const [best] = ratios.toSorted((left, right) => left.ratio - right.ratio)
    return [
      `${row}, ${unit}`,
      ...this.servers.map((server) => (medians.has(server) ? figure(medians.get(server) ?? 0) : "failed")),
      defaults ? `${defaults.ratio.toFixed(2)}×` : "",
      best ? `${best.ratio.toFixed(2)}× (${best.name})` : "",
    ]
  }

  #save(server: Server, fields: object): void {
    const line = JSON.stringify({ ...this.conditions, contestant: server.name, ...fields })
    if (this.resultsFile) appendFileSync(this.resultsFile, `${line}\n`)
  }
}
