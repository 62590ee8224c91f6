import type { Quirks } from "../../adapters/transform/quirks.js"
import { assignDefined } from "../../adapters/util/copy-with.js"
import type { Price } from "../price.js"

/** What one source knows about one model. Whatever is absent is unknown. */
export interface ModelFacts {
  /** The most tokens that a prompt can have. */
  context?: number
  /** Ollama: the window that the model's own file asks for. */
  leastWindow?: number
  /** Whether it reads images. */
  vision?: boolean
  /** It makes embeddings, and cannot chat. */
  embeds?: boolean
  price?: Price
  quirks?: Quirks
}

/** `over` wins, except that the lists of rejected fields are joined, and a beta flag must be in both lists. */
export function mergeQuirks(under: Quirks | undefined, over: Quirks | undefined): Quirks {
  const merged = assignDefined({ ...under }, over)
  for (const list of ["rejects", "rejects_while_thinking"] as const)
    if (under?.[list] && over?.[list]) merged[list] = [...new Set([...under[list], ...over[list]])]
  if (under?.betas && over?.betas) merged.betas = over.betas.filter((flag) => under.betas?.includes(flag))
  return merged
}

export function mergeFacts(under: ModelFacts | undefined, over: ModelFacts | undefined): ModelFacts {
  return { ...assignDefined({ ...under }, over), quirks: mergeQuirks(under?.quirks, over?.quirks) }
}
