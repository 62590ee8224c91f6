import { type Reservation, Reservations } from "../reservations.js"
import type { Store } from "../store.js"
import { dayOf, Minutes, type UsageRow } from "../usage.js"
import { RecordFiles } from "./record-files.js"
import { UsageFiles } from "./usage-files.js"

/** Records and usage in files. What counts for only a minute or a request is in memory. */
export class FileStore implements Store {
  readonly records: RecordFiles
  readonly #minutes = new Minutes()
  readonly #reservations = new Reservations()
  readonly #usage: UsageFiles

  constructor(recordFolder: string, usageFolder: string, warn: (message: string) => void) {
    this.records = new RecordFiles(recordFolder)
    this.#usage = new UsageFiles(usageFolder, warn)
  }

  async admit(key: string, perMinute: number): Promise<number> {
    return this.#minutes.admit(key, perMinute)
  }

  async reserve(reservation: Reservation, tokensPerDay: number): Promise<boolean> {
    return this.#reservations.reserve(reservation, await this.usage(dayOf(Date.now())), tokensPerDay)
  }

  async settle(requestId: string, row: UsageRow | undefined): Promise<void> {
    if (row) await this.#usage.add(row)
    this.#reservations.release(requestId)
  }

  usage(day: string): Promise<UsageRow[]> {
    return this.#usage.rows(day)
  }

  flush(): void {
    this.#usage.flush()
  }
}
