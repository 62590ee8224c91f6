import type { VNode } from "preact"

/** Labelled values in a row. One without a value is left out. */
export function Facts({ of }: { of: Record<string, string | false | undefined> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              <bdi>{value}</bdi>
            </dd>
          </div>
        ))}
    </dl>
  )
}
