import type { TokenLogprob, TokenProbability } from "../../../adapters/internal/response.js"
import { Candidates } from "./candidates.js"
import { type Logits, NEGLIGIBLE } from "./logits.js"

/** The model's own log probabilities, from before any sampling setting is applied. */
export function logprobsOf(
  row: Logits,
  token: number,
  alternatives: number,
  spell: (token: number) => Omit<TokenProbability, "logprob">,
): TokenLogprob {
  const logits = row.all()
  const likeliest = Candidates.top(logits, Math.max(1, alternatives))
  const highest = likeliest.highest()
  const total =
    highest + Math.log(Candidates.above(logits, highest + Math.log(NEGLIGIBLE)).totalWeight(highest))
  const chanceOf = (id: number): TokenProbability => ({
    ...spell(id),
    logprob: Math.min(0, (logits[id] as number) - total),
  })
  const top = likeliest.sorted().slice(0, alternatives)
  return { ...chanceOf(token), top: top.map((candidate) => chanceOf(candidate.token)) }
}
