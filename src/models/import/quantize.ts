/** Q8_0 keeps each block of this many values as one half-precision scale and a signed byte for each. */
export const BLOCK = 32
export const BLOCK_BYTES = 2 + BLOCK

export function halfToFloat(half: number): number {
  const [exponent, fraction] = [(half >> 10) & 0x1f, half & 0x3ff]
  const size = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25)
  return half & 0x8000 ? -size : size
}

/** For a value that is not negative. Rounding up to 1024 carries into the exponent, as it should. */
function floatToHalf(value: number): number {
  const exponent = Math.max(-14, Math.floor(Math.log2(value)))
  return Math.min(0x7bff, ((exponent + 14) << 10) + Math.round(value * 2 ** (10 - exponent)))
}

export function quantizeQ8(values: Float32Array): Uint8Array {
  const bytes = new Uint8Array((values.length / BLOCK) * BLOCK_BYTES)
  for (let from = 0, to = 0; from < values.length; from += BLOCK, to += BLOCK_BYTES) {
    let largest = 0
    for (let at = 0; at < BLOCK; at++) largest = Math.max(largest, Math.abs(values[from + at] as number))
    const scale = floatToHalf(largest / 127)
    bytes[to] = scale & 0xff
    bytes[to + 1] = scale >> 8
    const steps = largest === 0 ? 0 : 127 / largest
    for (let at = 0; at < BLOCK; at++) bytes[to + 2 + at] = Math.round((values[from + at] as number) * steps)
  }
  return bytes
}
