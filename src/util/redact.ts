/** Dummy keys that people type, and that `launch` sets, where a client or a server requires a key but checks none. */
const PLACEHOLDERS = new Set(["dragoman", "anything", "required", "placeholder", "lm-studio", "not-needed"])

/** A key such as `x`, `1` or `none` protects nothing, and hiding it would garble the words and numbers around it. */
export function isSecret(key: string): boolean {
  if (key.length >= 8) return !PLACEHOLDERS.has(key.toLowerCase())
  return key.length >= 5 && /\d/.test(key) && /[a-z]/i.test(key)
}

/** The text with each of the keys replaced by `[key]`. */
export function redact(text: string, keys: readonly string[]): string {
  return keys.filter(isSecret).reduce((shown, key) => shown.replaceAll(key, "[key]"), text)
}
