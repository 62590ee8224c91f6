import type { VNode } from "preact"
import { useEffect, useRef } from "preact/hooks"

export function Lock({ reason, onKey }: { reason: string; onKey(key: string): void }): VNode {
  const input = useRef<HTMLInputElement>(null)
  useEffect(() => input.current?.focus(), [])

  function submit(event: Event): void {
    event.preventDefault()
    if (!input.current) return
    onKey(input.current.value.trim())
    input.current.value = ""
  }

  return (
    <form class="card lock stack" onSubmit={submit}>
      <h2>This page shows everyone's prompts</h2>
      <p class="muted" role="alert">
        {reason}
      </p>
      <div class="controls">
        <label class="field">
          <span>Admin key</span>
          <input ref={input} type="password" required autocomplete="off" pattern="[ -~]+" />
        </label>
        <button type="submit">Unlock</button>
      </div>
    </form>
  )
}
