import type { Statement, Value } from "./database.js"

/** Runs one statement on a connection, and returns its rows. */
export type Execute = (text: string, values: Value[]) => unknown[]

/** `Database.run`. The transaction is committed by the time that this returns. */
export function runOnSqlite<Row>(execute: Execute, statements: Statement<Row>[]): Row[] {
  const [only] = statements
  if (only && statements.length === 1) return execute(only.text, only.values) as Row[]
  // IMMEDIATE waits for another process's write. A plain BEGIN would fail if one came between its read and its write.
  execute("BEGIN IMMEDIATE", [])
  try {
    const results = statements.map(({ text, values }) => execute(text, values))
    execute("COMMIT", [])
    return results.at(-1) as Row[]
  } catch (error) {
    try {
      execute("ROLLBACK", [])
    } catch {
      // Some errors, such as a full disk, have rolled the transaction back already.
    }
    throw error
  }
}
