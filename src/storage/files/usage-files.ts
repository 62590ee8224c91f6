import { appendFileSync, mkdirSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { join } from "node:path"
import { messageOf } from "../../../adapters/internal/errors.js"
import { isObject, omit, tryParse } from "../../../adapters/util/json.js"
import type { UsageLog } from "../local-store.js"
import { addUsage, dayOf, nextDayAfter, type UsageRow } from "../usage.js"

const FLUSH_MS = 2000

/** Its file is read once. After that the sums are kept up to date here, since a limited key asks for them with every request. */
interface Today {
  day: string
  rows: Promise<UsageRow[]>
}

/** The sums of a file's lines, without any that is torn. */
export function parseUsage(text: string): UsageRow[] {
  const rows: UsageRow[] = []
  for (const line of text.split("\n")) {
    const row = tryParse(line)
    if (isObject(row) && row.version === 1) addUsage(rows, omit(row, ["version"]) as unknown as UsageRow)
  }
  return rows
}

/**
 * Format 1: a file of JSON lines for each day, whose rows add up. They are only ever appended, so two
 * servers can share a folder, and a crash costs at most the last line.
 */
export class UsageFiles implements UsageLog {
  #today?: Today
  #midnight = 0
  #unwritten: UsageRow[] = []
  #timer?: NodeJS.Timeout

  constructor(
    private readonly folder: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Resolves once the row is in today's sums. It reaches the file with the next flush. */
  async add(row: UsageRow): Promise<void> {
    const today = this.#current()
    addUsage(this.#unwritten, row)
    this.#timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref()
    addUsage(await today.rows, row)
  }

  async rows(day: string): Promise<UsageRow[]> {
    const today = this.#current()
    return day === today.day ? today.rows : this.#read(day)
  }

  flush(): void {
    clearTimeout(this.#timer)
    this.#timer = undefined
    if (!this.#today || this.#unwritten.length === 0) return
    // Each row opens its own line, so that a torn one cannot take the next with it.
    const lines = this.#unwritten.map((row) => `\n${JSON.stringify({ version: 1, ...row })}`)
    try {
      mkdirSync(this.folder, { recursive: true })
      appendFileSync(this.#pathOf(this.#today.day), lines.join(""))
      this.#unwritten = []
    } catch (error) {
      this.warn(`The usage could not be saved: ${messageOf(error)}`)
    }
  }

  #current(): Today {
    const now = Date.now()
    if (this.#today && now < this.#midnight) return this.#today
    this.flush()
    const day = dayOf(now)
    this.#midnight = nextDayAfter(now).getTime()
    this.#today = { day, rows: this.#read(day) }
    return this.#today
  }

  async #read(day: string): Promise<UsageRow[]> {
    return parseUsage(await readFile(this.#pathOf(day), "utf8").catch(() => ""))
  }

  #pathOf(day: string): string {
    return join(this.folder, `${day}.jsonl`)
  }
}
