import type { ComponentChildren, VNode } from "preact"
import { useEffect, useRef } from "preact/hooks"

/** In pixels. Within this distance of the end, the view scrolls with new text. */
const NEAR_END = 40

/** Scrolls with its content as that grows, unless the reader has scrolled up. A new question scrolls to the end. */
export function ChatLog({ questions, children }: { questions: number; children: ComponentChildren }): VNode {
  const box = useRef<HTMLDivElement>(null)
  const position = useRef({ follows: true, top: 0 })

  useEffect(() => {
    const log = box.current
    if (!log?.firstElementChild) return
    position.current.follows = true
    const observer = new ResizeObserver(() => position.current.follows && log.scrollTo(0, log.scrollHeight))
    for (const element of [log, log.firstElementChild]) observer.observe(element)
    return () => observer.disconnect()
  }, [questions])

  /** A scroll event comes late, when the text may have grown again. So only scrolling up stops the auto-scroll. */
  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    const { follows, top } = position.current
    const isAtEnd = scrollHeight - scrollTop - clientHeight < NEAR_END
    position.current = { follows: isAtEnd || (follows && scrollTop >= top), top: scrollTop }
  }

  return (
    <div
      ref={box}
      class="log"
      role="log"
      aria-label="Chat"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can scroll only what has the focus
      tabIndex={0}
      onScroll={({ currentTarget }) => onScroll(currentTarget)}
    >
      <div class="stack">{children}</div>
    </div>
  )
}
