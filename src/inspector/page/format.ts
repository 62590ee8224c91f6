const NONE = "–"

function shown(write: (value: number) => string): (value: number | undefined) => string {
  return (value) => (value === undefined ? NONE : write(value))
}

export const duration = shown((ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`))
export const whole = shown((value) => Math.round(value).toLocaleString("en"))
export const percent = shown((share) => `${Math.floor(share * 100)}%`)
export const bytes = shown((size) =>
  size >= 1e9 ? `${(size / 1e9).toFixed(1)} GB` : `${Math.round(size / 1e6)} MB`,
)
export const clock = (time: number): string => new Date(time).toTimeString().slice(0, 8)

/** Indents JSON without parsing it, which would round big integers and reorder keys. Other text stays as it is. */
export function indented(text: string): string {
  if (!/^\s*[{[]/.test(text)) return text
  let depth = 0
  const line = (): string => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 40))}`
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++
    if (token === "}" || token === "]") depth--
    if (token === "{" || token === "[" || token === ",") return token + line()
    if (token === "}" || token === "]") return line() + token
    return token === ":" ? ": " : token.trimStart()
  })
}
