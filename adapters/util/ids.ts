export function randomId(prefix: string): string {
  return prefix + crypto.randomUUID().replaceAll("-", "")
}

const BASE62 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/** Nine letters and digits that depend on the text alone (FNV-1a), for names that must not vary by turn. */
export function shortHash(text: string): string {
  let hash = 0xcbf29ce484222325n
  for (let at = 0; at < text.length; at++) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(at))) * 0x100000001b3n)
  }
  let digits = ""
  for (; digits.length < 9; hash /= 62n) digits += BASE62[Number(hash % 62n)]
  return digits
}

const POSITIONAL = "call_at_"

/**
 * An id for a call that has none in the history. It is made from the call's position, so it is the same in
 * every request.
 */
export function positionalId(message: number, part: number): string {
  return `${POSITIONAL}${message}_${part}`
}

/** The id, or `undefined` if `positionalId` made it. This is for protocols in which ids are optional. */
export function givenId(id: string): string | undefined {
  return id.startsWith(POSITIONAL) ? undefined : id
}

export function unixTime(ms = Date.now()): number {
  return Math.floor(ms / 1000)
}
