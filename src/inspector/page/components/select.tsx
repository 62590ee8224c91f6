import type { VNode } from "preact"

interface SelectProps {
  label: string
  value: string
  /** Each value with its text. */
  options: [value: string, text: string][]
  onChange(value: string): void
}

export function Select({ label, value, options, onChange }: SelectProps): VNode {
  return (
    <label class="field">
      <span>{label}</span>
      <select
        aria-label={label}
        value={value}
        onChange={({ currentTarget }) => onChange(currentTarget.value)}
      >
        {options.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </label>
  )
}
