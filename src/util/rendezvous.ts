/** FNV-1a, with MurmurHash3's last step so that texts which differ only at their end still score apart. */
export function hashOf(text: string, seed = 0x811c9dc5): number {
  let hash = seed
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193)
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return (hash ^ (hash >>> 16)) >>> 0
}

/**
 * Rendezvous hashing: each conversation has its own order of the members. It needs no memory, so it holds
 * across restarts, and a member that leaves moves only its own conversations.
 */
export function rank<Member>(
  members: readonly Member[],
  nameOf: (member: Member) => string,
  conversation: number,
): Member[] {
  return members
    .map((member) => ({ member, score: hashOf(nameOf(member), conversation) }))
    .sort((a, b) => b.score - a.score)
    .map(({ member }) => member)
}
