import type { VNode } from "preact"

interface SelectProps {
  label: string
  value: string
  options: string[]
  /** By default an option shows its value, and the empty one shows "All". */
  textOf?(option: string): string
  onChange(value: string): void
}

export function Select({ label, value, options, textOf, onChange }: SelectProps): VNode {
  return (
    <label class="field">
      <span>{label}</span>
      <select
        aria-label={label}
        value={value}
        onChange={({ currentTarget }) => onChange(currentTarget.value)}
      >
        {options.map((option) => (
          <option key={option} value={option}>
            {textOf?.(option) ?? (option || "All")}
          </option>
        ))}
      </select>
    </label>
  )
}
