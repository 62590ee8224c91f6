import type { ComponentChildren, VNode } from "preact"

interface SectionProps {
  title: string
  /** Shown beside the title. */
  aside?: ComponentChildren
  children: ComponentChildren
}

export function Section({ title, aside, children }: SectionProps): VNode {
  return (
    <section class="stack" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {aside}
      </header>
      {children}
    </section>
  )
}
