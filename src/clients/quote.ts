/** Quotes text as one word for a POSIX shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`
}

/** Quotes a string for JSON, TOML or YAML. TOML and YAML refuse some characters that JSON leaves unescaped. */
export function quoted(text: string): string {
  return JSON.stringify(text).replace(
    /[\p{Cc}\u2028\u2029]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )
}

/** Quotes a string for Neovim's Lua. */
export function luaString(text: string): string {
  return `"${text.replace(/["\\\p{Cc}]/gu, (char) => `\\u{${char.charCodeAt(0).toString(16)}}`)}"`
}

export function prettyJson(value: unknown): string {
  return JSON.stringify(value, null, 2)
}
