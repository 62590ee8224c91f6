import type { Lane } from "../../../adapters/jobs/jobs.js"
import type { ResourceChange } from "../../../adapters/resources.js"
import { DAY_MS } from "../usage.js"
import { attempt, type Database, hasRows, type Statement, sql } from "./database.js"
import { type ResourceRow, resourceInserts, resourceWrites, type SqlResources } from "./resources.js"

// The queue has a row for each job that has not ended. What a job has done so far is in its resources.
//
// Servers that share a SQLite file may have different keys and models. So a job has the origin of the server that took
// it in. A server of another origin leases it only if it has been cancelled, or has had no server for a day.

/** A server that has not renewed a lease for this long is taken for dead. */
const LEASE_MS = 10_000
/** For each key. Its other jobs wait, the oldest first. */
const MOST_RUNNING: Record<Lane, number> = { batch: 4, background: 32 }
export const MOST_UNFINISHED = 1000
/** The origin wherever all servers of a store have one configuration. */
export const SHARED_ORIGIN = ""

export interface JobRow {
  id: string
  /** The caller's id. */
  owner: string
  /** That of its resource. */
  kind: string
  cancelledMs: number | null
  /** Counts the job's commits. */
  step: number
}

export interface RowWrite {
  id: string
  change: ResourceChange<string>
  content: Uint8Array
  deletes?: boolean
}

export interface Commit {
  writes: RowWrite[]
  /** `release` lets another server go on at once, and `end` takes the job out of the queue. */
  closes?: "release" | "end"
}

/** With `full` the commit was made, and the key has no room for more. With `lost` nothing was written. */
export type Committed = "ok" | "full" | "lost"

/** A row of `dragoman_jobs` without its lease. */
export interface QueuedJob extends Pick<JobRow, "id" | "owner" | "kind"> {
  lane: Lane
  cancelled_ms: number | null
}

export function jobInsert(
  { id, owner, lane, kind, cancelled_ms }: QueuedJob,
  origin = SHARED_ORIGIN,
): Statement {
  return sql`
    INSERT INTO dragoman_jobs (id, owner, lane, kind, cancelled_ms, origin, leased_until_ms)
    VALUES (${id}, ${owner}, ${lane}, ${kind}, ${cancelled_ms}, ${origin}, ${Date.now()})`
}

export class SqlJobs {
  constructor(
    private readonly database: Database,
    private readonly resources: SqlResources,
  ) {}

  /** Creates a job and its resources together. Resolves to false if the key has too many that have not ended. */
  async add(
    { owner, lane, origin }: { owner: string; lane: Lane; origin: string },
    own: ResourceRow,
    content: Uint8Array,
    outputs: ResourceRow[],
  ): Promise<boolean> {
    const beyondLimit = sql`SELECT 1 FROM dragoman_jobs WHERE owner = ${owner} LIMIT 1 OFFSET ${MOST_UNFINISHED - 1}`
    if (await hasRows(this.database, beyondLimit)) return false
    await this.database.run([
      ...resourceInserts(owner, own, content),
      ...outputs.flatMap((output) => resourceInserts(owner, output, new Uint8Array())),
      jobInsert({ id: own.id, owner, lane, kind: own.kind, cancelled_ms: null }, origin),
    ])
    return true
  }

  async cancel(owner: string, id: string): Promise<void> {
    await this.database.run([
      sql`
        UPDATE dragoman_jobs SET cancelled_ms = coalesce(cancelled_ms, ${Date.now()})
        WHERE id = ${id} AND owner = ${owner}`,
    ])
  }

  cancelled(owner: string): Promise<{ id: string; ms: number }[]> {
    return this.database.run([
      sql<{ id: string; ms: number }>`
        SELECT id, cancelled_ms AS ms FROM dragoman_jobs WHERE owner = ${owner} AND cancelled_ms IS NOT NULL`,
    ])
  }

  async isEmpty(): Promise<boolean> {
    return !(await hasRows(this.database, sql`SELECT 1 FROM dragoman_jobs LIMIT 1`))
  }

  /** Renews the holder's leases, and resolves to all its jobs. With `takesMore` it also leases those that may start. */
  lease(holder: string, origin: string, takesMore: boolean): Promise<JobRow[]> {
    const now = Date.now()
    const cancelDeleted = sql`
      UPDATE dragoman_jobs SET cancelled_ms = ${now}
      WHERE cancelled_ms IS NULL AND NOT EXISTS (SELECT 1 FROM dragoman_resources WHERE id = dragoman_jobs.id)`
    const atFront = sql`
      SELECT id FROM (
        SELECT id, lane, row_number() OVER (PARTITION BY owner, lane ORDER BY id) AS place
        FROM dragoman_jobs WHERE origin = ${origin} OR leased_until_ms < ${now - DAY_MS} OR holder = ${holder}
      ) AS queue
      WHERE (lane = 'batch' AND place <= ${MOST_RUNNING.batch})
        OR (lane = 'background' AND place <= ${MOST_RUNNING.background})`
    const mayStart = sql`leased_until_ms <= ${now} AND (cancelled_ms IS NOT NULL OR id IN (${atFront}))`
    const orFree = takesMore ? sql`OR (${mayStart})` : sql``
    const update = sql<JobRow>`
      UPDATE dragoman_jobs SET holder = ${holder}, leased_until_ms = ${now + LEASE_MS}
      WHERE holder = ${holder} ${orFree}
      RETURNING id, owner, kind, cancelled_ms AS "cancelledMs", step`
    return this.database.run([cancelDeleted, update], { lock: " jobs" })
  }

  /**
   * Writes to a job's resources, if the holder still has the job and it has made no other step. Results are written
   * even past the key's room, because they have been paid for.
   */
  async commit(job: JobRow, holder: string, { writes, closes }: Commit): Promise<Committed> {
    const { id, owner, step } = job
    // A job whose resource has been deleted can only end.
    const isWanted =
      closes === "end" ? sql`` : sql`AND EXISTS (SELECT 1 FROM dragoman_resources WHERE id = ${id})`
    const findHeld = sql`
      SELECT 1 FROM dragoman_jobs WHERE id = ${id} AND holder = ${holder} AND step = ${step} ${isWanted}`
    const lock = sql`UPDATE dragoman_jobs SET step = step WHERE id = ${id}`
    // The new row breaks NOT NULL, which rolls the transaction back.
    const failUnlessHeld = sql`INSERT INTO dragoman_jobs (id) SELECT ${id} WHERE NOT EXISTS (${findHeld})`
    const changes = writes.flatMap((write): Statement<unknown>[] =>
      write.deletes
        ? [sql`DELETE FROM dragoman_resources WHERE id = ${write.id} AND owner = ${owner}`]
        : resourceWrites(owner, write.id, write.change, write.content),
    )
    const released = closes ? sql`, holder = NULL, leased_until_ms = ${Date.now()}` : sql``
    const advance =
      closes === "end"
        ? sql`DELETE FROM dragoman_jobs WHERE id = ${id}`
        : sql`UPDATE dragoman_jobs SET step = step + 1 ${released} WHERE id = ${id}`
    const statements = [lock, failUnlessHeld, ...changes, advance] as Statement[]
    if (!(await attempt(this.database, statements, async () => !(await hasRows(this.database, findHeld)))))
      return "lost"
    return closes || (await this.resources.hasRoom(owner, 0)) ? "ok" : "full"
  }
}
