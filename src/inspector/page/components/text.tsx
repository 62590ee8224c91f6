import type { ComponentChildren, VNode } from "preact"
import { useMemo } from "preact/hooks"

/** Up to 8,000 characters that end with a line, or else with a word, or else anywhere. */
const BLOCK = /.{1,8000}$|.{1,8000}\n|.{1,8000}\s|.{1,8000}/gsu
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\u202e\u2067]/u

/** Keeps a right-to-left string from reordering the JSON around it. */
function isolateStrings(block: string): ComponentChildren {
  if (!RIGHT_TO_LEFT.test(block)) return block
  return block
    .split(/(?<!\\)(")/)
    .map((piece, at) => (RIGHT_TO_LEFT.test(piece) ? <bdi key={at}>{piece}</bdi> : piece))
}

/** Text of any length. It is cut into blocks, and the browser lays out only those that are in view. */
export function Text({ text, code = false }: { text: string; code?: boolean }): VNode {
  return useMemo(() => {
    const blocks = text.match(BLOCK) ?? []
    return (
      <div class={`text ${code ? "code" : "prose"}`}>
        {blocks.map((block, at) => (
          <div key={at} class={at > 0 ? "lazy" : undefined}>
            {code ? isolateStrings(block) : block}
          </div>
        ))}
      </div>
    )
  }, [text, code])
}

export function Scroller({ label, children }: { label: string; children: ComponentChildren }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can scroll only what has the focus
    <section class="scroller" aria-label={label} tabIndex={0}>
      {children}
    </section>
  )
}
