import type { Losses } from "../internal/losses.js"
import type { OutputPart, Part, Seal } from "../internal/parts.js"
import { type Capsule, openCapsule, packCapsule } from "./capsule.js"

/** The seal that a protocol's own vendor puts in one wire field. */
export type SealField = Pick<Seal, "issuer" | "kind">

export function isSealOf(seal: Seal | undefined, { issuer, kind }: SealField): seal is Seal {
  return seal?.issuer === issuer && seal.kind === kind
}

/** What goes in a client's seal field: its own vendor's seal bare, and anything else in a capsule. */
export function writeSeal(contents: Capsule, field: SealField, losses: Losses): string {
  const { seal, on, before } = contents
  return isSealOf(seal, field) && !on && !before ? seal.data : packCapsule(contents, losses)
}

export function readSeal(value: string | undefined, field: SealField): Capsule {
  if (!value) return {}
  return openCapsule(value) ?? { seal: { ...field, data: value } }
}

/** For protocols that seal only reasoning: what an empty reasoning block must carry for this part. */
export function carrierFor(part: OutputPart): Capsule | undefined {
  if (part.type === "tool-call" && part.seal) return { seal: part.seal, on: "call" }
  if (part.type === "text" && part.seal) return { seal: part.seal, on: "text" }
  return undefined
}

/** For protocols whose clients do not send thinking back: gathers it for a later part to carry. */
export class PendingReasoning {
  #waiting: NonNullable<Capsule["before"]> = []

  add(text: string, seal: Seal | undefined): void {
    this.#waiting.push({ text, seal })
  }

  /** What the part with this seal must carry, if anything. */
  take(seal: Seal | undefined): Capsule | undefined {
    const before = this.#waiting.length > 0 ? this.#waiting : undefined
    this.#waiting = []
    return seal || before ? { seal, before } : undefined
  }
}

/** A part from a client's history, with what its seal field held. */
export interface HeldPart {
  part: Part
  capsule?: Capsule
}

/** Puts every seal back on the part that it was issued for. */
export function restoreSeals(held: readonly HeldPart[]): Part[] {
  // Where capsules bring the reasoning back, the client's own unsealed copy would double it.
  const replaced = held.some(({ capsule }) => capsule?.before)
  const parts: Part[] = []
  let forNextCall: Seal | undefined
  for (const { part, capsule: { seal, on, before = [] } = {} } of held) {
    for (const reasoning of before) parts.push({ type: "reasoning", ...reasoning })
    if (on === "call") forNextCall = seal
    else if (on === "text") sealLastText(parts, seal)
    else if (part.type === "tool-call") {
      parts.push(seal || forNextCall ? { ...part, seal: seal ?? forNextCall } : part)
      forNextCall = undefined
    } else if (part.type === "text" && part.text === "" && (seal || before.length > 0)) {
      sealLastText(parts, seal)
    } else if (seal && (part.type === "text" || part.type === "reasoning")) parts.push({ ...part, seal })
    else if (part.type !== "reasoning" || !replaced) parts.push(part)
  }
  return parts
}

function sealLastText(parts: Part[], seal: Seal | undefined): void {
  if (!seal) return
  const last = parts.at(-1)
  if (last?.type === "text" && !last.seal) parts[parts.length - 1] = { ...last, seal }
  else parts.push({ type: "text", text: "", seal })
}

/** The same, for protocols in which only calls hold capsules and a turn's text always stands before its calls. */
export function restoreChatSeals(said: readonly Part[], calls: readonly HeldPart[]): Part[] {
  const [first, ...later] = calls
  const opening = first?.capsule?.before
  if (!first || !opening) return restoreSeals([...said.map((part) => ({ part })), ...calls])
  // The thinking that the first call carries came before the text, too.
  return restoreSeals([
    { part: { type: "reasoning", text: "" }, capsule: { before: opening } },
    ...said.map((part) => ({ part })),
    { part: first.part, capsule: { seal: first.capsule?.seal } },
    ...later,
  ])
}
