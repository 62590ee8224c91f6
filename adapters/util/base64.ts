export function bytesToBase64(bytes: Uint8Array): string {
  let binary = ""
  // Spreading the bytes would go through an iterator, which takes several times as long.
  for (let at = 0; at < bytes.length; at += 8192)
    binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 8192))
  return btoa(binary)
}

export function textToBase64(text: string): string {
  return bytesToBase64(new TextEncoder().encode(text))
}

/**
 * Reads standard or URL-safe base64, padded or not. Some SDKs decode these fields and encode them again their
 * own way.
 */
export function base64ToBytes(base64: string): Uint8Array {
  const binary = atob(base64.replaceAll("-", "+").replaceAll("_", "/"))
  const bytes = new Uint8Array(binary.length)
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at)
  return bytes
}

export function base64ToText(base64: string): string | undefined {
  try {
    return new TextDecoder().decode(base64ToBytes(base64))
  } catch {
    return undefined
  }
}
