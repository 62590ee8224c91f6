export function bytesToBase64(bytes: Uint8Array): string {
  let binary = ""
  for (let at = 0; at < bytes.length; at += 8192)
    binary += String.fromCharCode(...bytes.subarray(at, at + 8192))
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
  return Uint8Array.from(atob(base64.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0))
}

export function base64ToText(base64: string): string | undefined {
  try {
    return new TextDecoder().decode(base64ToBytes(base64))
  } catch {
    return undefined
  }
}
