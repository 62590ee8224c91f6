import type { VNode } from "preact"

interface BarChartProps {
  title: string
  headline: string
  /** The oldest first. A bar without a value is an empty place. */
  bars: { label: string; value?: number }[]
  write(value: number): string
  /** The value of a full bar, where it is not the greatest one. */
  top?: number
  /** What is written under its two ends. */
  ends?: [string, string]
}

export function BarChart({ title, headline, bars, write, top, ends }: BarChartProps): VNode {
  const scale = top ?? (Math.max(...bars.map(({ value = 0 }) => value)) || 1)
  const texts = bars.map(({ label, value }) =>
    value === undefined ? undefined : `${label}: ${write(value)}`,
  )
  return (
    <figure class="card chart">
      <figcaption>
        <span class="muted">{title}</span>
        <strong>{headline}</strong>
      </figcaption>
      <div class="bars" role="img" aria-label={`${title}. ${texts.filter(Boolean).join(", ")}`}>
        {bars.map(({ value }, at) => (
          <span
            key={at}
            class={value === undefined ? "none" : undefined}
            title={texts[at]}
            style={{ height: `${((value ?? 0) / scale) * 100}%` }}
          />
        ))}
      </div>
      {ends && (
        <p class="note ends">
          <span>{ends[0]}</span>
          <span>{ends[1]}</span>
        </p>
      )}
    </figure>
  )
}
