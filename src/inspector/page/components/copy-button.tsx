import type { VNode } from "preact"
import { useState } from "preact/hooks"

const CONFIRMATION_MS = 1500

/** Browsers give `navigator.clipboard` only to loopback and HTTPS, and a server on the local network is neither. */
function copy(text: string): void {
  function fill(event: ClipboardEvent): void {
    event.clipboardData?.setData("text/plain", text)
    event.preventDefault()
  }
  document.addEventListener("copy", fill)
  document.execCommand("copy")
  document.removeEventListener("copy", fill)
}

interface CopyButtonProps {
  /** Its name for a screen reader, where several buttons have the same title. */
  label?: string
  title?: string
  text(): string
}

export function CopyButton({ label, title = "Copy", text }: CopyButtonProps): VNode {
  const [copied, setCopied] = useState(false)
  function onClick(): void {
    copy(text())
    setCopied(true)
    setTimeout(() => setCopied(false), CONFIRMATION_MS)
  }
  return (
    <button type="button" class="quiet small" aria-label={label} onClick={onClick}>
      {copied ? "Copied" : title}
    </button>
  )
}
