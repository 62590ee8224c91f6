import { printable } from "../server/terminal.js"

/** Prints rows in aligned columns. The first row is the heading. */
export function printTable(rows: string[][]): void {
  const cells = rows.map((row) => row.map(printable))
  const widthOf = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0))
  for (const row of cells)
    console.log(
      row
        .map((cell, column) => cell.padEnd(widthOf(column)))
        .join("  ")
        .trimEnd(),
    )
}
