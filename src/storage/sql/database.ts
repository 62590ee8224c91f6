// What the store needs from a SQL database. Queries are written in the SQL that SQLite and PostgreSQL have in common.

export type Value = string | number | null | Uint8Array

/** SQL with the parameters `$1`, `$2` and so on, and their values. */
export interface Statement<Row = never> {
  text: string
  values: Value[]
  /** Never set. It carries the type of the rows that the statement returns. */
  row?: Row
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

/** Turns SQL with `:named` parameters into a function from their values to a statement. */
export function query<Values extends Record<keyof Values, Value>, Row = never>(
  template: string,
): (values: Values) => Statement<Row> {
  const names: (keyof Values)[] = []
  const text = template.trim().replace(/:(\w+)/g, (_, name) => `$${names.push(name)}`)
  return (values) => ({ text, values: names.map((name) => values[name]) })
}

/** A statement that has no parameters. */
export function plain<Row = never>(text: string): Statement<Row> {
  return { text, values: [] }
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
  options?: RunOptions,
): Promise<boolean> {
  try {
    await database.run(statements, options)
    return true
  } catch (error) {
    if (await excused()) return false
    throw error
  }
}
