import type { Losses } from "../internal/losses.js"
import type { OutputPart, Part, Seal } from "../internal/parts.js"
import { type Capsule, openCapsule, packCapsule } from "./capsule.js"

/** The kind of seal that one wire field holds when the protocol's own vendor fills it. */
export type SealField = Pick<Seal, "issuer" | "kind">

export function isSealOf(seal: Seal | undefined, { issuer, kind }: SealField): seal is Seal {
  return seal?.issuer === issuer && seal.kind === kind
}

/**
 * The value for a client's seal field: the seal itself if the field is meant for it, and otherwise a capsule.
 */
export function writeSeal(contents: Capsule, field: SealField, losses: Losses): string {
  const { seal, on, before } = contents
  return isSealOf(seal, field) && !on && !before ? seal.data : packCapsule(contents, losses)
}

export function readSeal(value: string | undefined, field: SealField): Capsule {
  if (!value) return {}
  return openCapsule(value) ?? { seal: { ...field, data: value } }
}

/**
 * For protocols that have a seal field only on reasoning: the capsule that an empty reasoning block must
 * carry for this part.
 */
export function carrierFor(part: OutputPart): Capsule | undefined {
  if (part.type === "tool-call" && part.seal) return { seal: part.seal, on: "call" }
  if (part.type === "text" && part.seal) return { seal: part.seal, on: "text" }
  return undefined
}

/**
 * For protocols whose clients do not send thinking back: collects it until a later part can carry it in a
 * capsule.
 */
export class PendingReasoning {
  #pending: NonNullable<Capsule["before"]> = []

  add(text: string, seal: Seal | undefined): void {
    this.#pending.push({ text, seal })
  }

  /** The capsule for the next part, which has this seal. It is `undefined` if there is nothing to carry. */
  take(seal: Seal | undefined): Capsule | undefined {
    const before = this.#pending.length > 0 ? this.#pending : undefined
    this.#pending = []
    return seal || before ? { seal, before } : undefined
  }
}

/** A part from a client's history, with the contents of its seal field. */
export interface PartWithCapsule {
  part: Part
  capsule?: Capsule
}

/** Puts every seal back on the part that it was issued for. */
export function restoreSeals(history: readonly PartWithCapsule[]): Part[] {
  if (!history.some(({ capsule }) => capsule)) return history.map(({ part }) => part)
  // When capsules restore the reasoning, the client's own unsealed copy is dropped as a duplicate.
  const restoresReasoning = history.some(({ capsule }) => capsule?.before)
  const parts: Part[] = []
  let forNextCall: Seal | undefined
  for (const { part, capsule: { seal, on, before = [] } = {} } of history) {
    for (const reasoning of before) parts.push({ type: "reasoning", ...reasoning })
    if (on === "call") forNextCall = seal
    else if (on === "text") sealLastText(parts, seal)
    else if (part.type === "tool-call") {
      parts.push(seal || forNextCall ? { ...part, seal: seal ?? forNextCall } : part)
      forNextCall = undefined
    } else if (part.type === "text" && part.text === "" && (seal || before.length > 0)) {
      sealLastText(parts, seal)
    } else if (seal && (part.type === "text" || part.type === "reasoning")) parts.push({ ...part, seal })
    else if (part.type !== "reasoning" || !restoresReasoning) parts.push(part)
  }
  return parts
}

function sealLastText(parts: Part[], seal: Seal | undefined): void {
  if (!seal) return
  const last = parts.at(-1)
  if (last?.type === "text" && !last.seal) parts[parts.length - 1] = { ...last, seal }
  else parts.push({ type: "text", text: "", seal })
}

/**
 * `restoreSeals` for protocols in which only calls hold capsules, and a turn's text always comes before its
 * calls.
 */
export function restoreChatSeals(content: readonly Part[], calls: readonly PartWithCapsule[]): Part[] {
  if (!calls.some(({ capsule }) => capsule)) return content.concat(calls.map(({ part }) => part))
  const [first, ...later] = calls
  const leadingReasoning = first?.capsule?.before
  if (!first || !leadingReasoning) return restoreSeals([...content.map((part) => ({ part })), ...calls])
  // The thinking that the first call carries came before the text, too.
  return restoreSeals([
    { part: { type: "reasoning", text: "" }, capsule: { before: leadingReasoning } },
    ...content.map((part) => ({ part })),
    { part: first.part, capsule: { seal: first.capsule?.seal } },
    ...later,
  ])
}
