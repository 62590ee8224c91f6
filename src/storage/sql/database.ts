// What the store needs from a SQL database. Queries are written in the SQL that SQLite and PostgreSQL have in common.

/** The most content in one row. A row of a Durable Object holds at most 2 MB. */
export const ROW_BYTES = 1_000_000

export type Value = string | number | null | Uint8Array

/** SQL with a `?` for each value. It holds no other question mark. */
export class Statement<Row = never> {
  /** The type of the rows that the statement returns. It has no value. */
  declare readonly row: Row

  constructor(
    readonly text: string,
    readonly values: Value[] = [],
  ) {}
}

/** A tag for templates. A value becomes a parameter, and another statement is inserted as SQL. */
export function sql<Row = never>(
  texts: TemplateStringsArray,
  ...parts: (Value | Statement<unknown>)[]
): Statement<Row> {
  const values: Value[] = []
  let text = texts[0] ?? ""
  for (const [at, part] of parts.entries()) {
    const isSql = part instanceof Statement
    text += (isSql ? part.text : "?") + texts[at + 1]
    if (isSql) values.push(...part.values)
    else values.push(part)
  }
  return new Statement(text, values)
}

/** Hints for PostgreSQL. SQLite needs none, because it runs one transaction at a time. */
export interface RunOptions {
  /** Transactions that name the same lock take turns. Their commits do not wait for the disk. */
  lock?: string
  /** The statements read a whole table, so the time that they take is no sign of an outage. */
  slow?: boolean
}

export interface Database {
  readonly dialect: "sqlite" | "postgres"
  /** Runs the statements as one transaction, in one round trip. Resolves to the rows of the last. */
  run<Row>(statements: Statement<Row>[], options?: RunOptions): Promise<Row[]>
  /** The size of the whole database in bytes, from a driver that knows it without a scan. */
  size?(): number
}

export async function hasRows(database: Database, statement: Statement<unknown>): Promise<boolean> {
  const rows = await database.run([statement])
  return rows.length > 0
}

/**
 * Runs a transaction that breaks a constraint if it is not needed, such as one that another process has just run.
 * If it fails and `excused` resolves to true, that was the reason, and the result is false in place of the error.
 */
export async function attempt(
  database: Database,
  statements: Statement[],
  excused: () => Promise<boolean>,
): Promise<boolean> {
  try {
    await database.run(statements)
    return true
  } catch (error) {
    if (await excused()) return false
    throw error
  }
}
