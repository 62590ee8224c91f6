import type { ComponentChildren, VNode } from "preact"

export interface Column<Row> {
  title: string
  numeric?: boolean
  cell(row: Row): ComponentChildren
}

/** On a phone each row becomes a card, and `data-title` labels its cells. */
export function Table<Row>({
  label,
  columns,
  rows,
}: {
  label: string
  columns: Column<Row>[]
  rows: Row[]
}): VNode {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, numeric }) => (
            <th key={title} scope="col" class={numeric ? "number" : undefined}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, at) => (
          <tr key={at}>
            {columns.map(({ title, numeric, cell }) => (
              <td key={title} data-title={title} class={numeric ? "number" : undefined}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  )
}
