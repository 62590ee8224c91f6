/** Spreads each bit of a 32-bit number over all of them. These are MurmurHash3's last steps. */
function mix(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b)
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35)
  return bits ^ (bits >>> 16)
}

/** Keeps neighbouring inputs, and zero, apart. It is 2³² over the golden ratio. */
const STRIDE = 0x9e3779b9

/**
 * The random numbers for one token of an answer. They depend only on the seed, the token's place in the answer
 * and the candidate, so they are the same whenever they are asked for, and in whatever order.
 */
export class Noise {
  readonly #inner: number
  readonly #outer: number

  constructor(seed: number, place: number) {
    const key = mix(mix(seed + STRIDE) + Math.floor(seed / 2 ** 32))
    this.#inner = mix(key + Math.imul(2 * place + 1, STRIDE))
    this.#outer = mix(~key + Math.imul(2 * place + 2, STRIDE))
  }

  /** Between 0 and 1, and neither of them. */
  uniform(candidate: number): number {
    return ((mix(mix(candidate + this.#inner) ^ this.#outer) >>> 0) + 0.5) / 2 ** 32
  }

  /** Add this to each log probability, and the highest sum is a draw from their distribution. */
  gumbel(candidate: number): number {
    return -Math.log(-Math.log(this.uniform(candidate)))
  }
}
