import type { ImageTile } from "./runner.js"

// In a list of tokens, a tile of an image is a run of negative numbers. The first is a hash of the image's content, so
// the prefix cache compares images as it compares text. The others say which tokens take a position.

const TAKES_POSITION = -1
const SHARES_POSITION = -2

export const isImageToken = (token: number): boolean => token < 0

export function withoutImages(tokens: readonly number[]): number[] {
  return tokens.filter((token) => !isImageToken(token))
}

/** `digest` is a hash of all that the tile's state depends on, besides the tokens before it. */
export function tokensOfTile({ length, positions }: ImageTile, digest: Buffer): number[] {
  const id = SHARES_POSITION - 1 - digest.readUIntBE(0, 6)
  return Array.from({ length }, (_, at) =>
    at === 0 ? id : at < positions ? TAKES_POSITION : SHARES_POSITION,
  )
}

export function countSharedPositions(tokens: readonly number[]): number {
  return tokens.reduce((count, token) => count + Number(token === SHARES_POSITION), 0)
}

/** The index at which a token's tile starts, or its own if it is in none. A sequence cannot be cut inside a tile. */
export function startOfTile(tokens: readonly number[], index: number): number {
  let start = index
  while (tokens[start] === TAKES_POSITION || tokens[start] === SHARES_POSITION) start--
  return start
}
