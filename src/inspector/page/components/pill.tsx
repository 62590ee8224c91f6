import type { ComponentChildren, VNode } from "preact"

export type Tone = "good" | "warn" | "bad"

export function Pill({ tone, children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`pill ${tone ?? ""}`}>{children}</span>
}

export function StatusPill({ status }: { status?: number }): VNode {
  if (status === undefined) return <Pill tone="warn">running</Pill>
  if (status === 499) return <Pill>stopped</Pill>
  return <Pill tone={status < 400 ? "good" : "bad"}>{status}</Pill>
}
