import type { Quirks } from "../../adapters/transform/quirks.js"
import { type ModelFacts, mergeQuirks } from "../catalog/facts.js"

export interface Layers {
  /** The provider's, which are its preset's and the user's. */
  provider: Quirks
  /** From the catalogue and the provider's listing. */
  facts: ModelFacts
  learnt: readonly Quirks[]
  /** What the user wrote, for the provider and for the model. */
  own: Quirks
}

/**
 * A model's quirks. Each layer wins over the one before. The user's `rejects` replaces the preset's and the
 * catalogue's, but a field that the provider has refused is left out all the same, unless the user `accepts` it.
 */
export function layerQuirks({ provider, facts, learnt, own }: Layers): Quirks {
  const known = { ...mergeQuirks(provider, facts.quirks), ...own }
  const blind = facts.vision === false ? [{ rejects: ["image"] }] : []
  const { rejects, ...quirks } = [...blind, ...learnt].reduce(mergeQuirks, known)
  const isTaken = (field: string): boolean =>
    !own.rejects?.includes(field) &&
    Boolean(own.accepts?.includes(field) || (field === "image" && own.vision))
  return { ...quirks, ...own, rejects: rejects?.filter((field) => !isTaken(field)) }
}
