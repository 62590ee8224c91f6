import { NEGLIGIBLE, SHORTLIST_SIZE } from "../../../src/engine/sampling/logits.js"
import { Noise } from "../../../src/engine/sampling/noise.js"

// Sampling as it is usually described: adjust every logit, sort them all, and cut the list. Only the noise is shared.

const inOrder = (list) => list.toSorted((a, b) => b.logit - a.logit || a.token - b.token)

function withChances(list) {
  const weights = list.map(({ logit }) => Math.exp(logit - list[0].logit))
  const total = weights.reduce((sum, weight) => sum + weight, 0)
  return list.map((one, at) => ({ ...one, chance: weights[at] / total }))
}

function adjusted(row, settings, { prompt, answer, banned }) {
  const { repeatWindow = 64, presencePenalty = 0, frequencyPenalty = 0, logitBias = {} } = settings
  const repeat = repeatWindow === 0 ? 1 : (settings.repeatPenalty ?? 1)
  const seen = repeat === 1 ? answer : [...prompt, ...answer].slice(repeatWindow < 0 ? 0 : -repeatWindow)
  const list = Array.from(row, (raw, token) => {
    const count = seen.filter((other) => other === token).length
    let logit = raw + (logitBias[token] ?? 0)
    if (count > 0)
      logit = (logit > 0 ? logit / repeat : logit * repeat) - presencePenalty - count * frequencyPenalty
    return { token, logit: Math.fround(logit) }
  })
  const isBanned = (token) => banned.includes(token) || logitBias[token] <= -100
  return inOrder(list.filter(({ token, logit }) => Number.isFinite(logit) && !isBanned(token)))
}

function truncated(sorted, settings, noise) {
  const { temperature = 1, topK = 0, topP = 1, minP = 0, xtcProbability = 0, xtcThreshold = 0.1 } = settings
  let before = 0
  const nucleus = withChances(topK > 0 ? sorted.slice(0, topK) : sorted).filter(({ chance }, at) => {
    const isKept = at === 0 || topP >= 1 || before < topP
    before += chance
    return isKept
  })
  const least = Math.max(minP, NEGLIGIBLE ** (xtcProbability > 0 ? Math.max(1, temperature) : temperature))
  const kept = nucleus.filter(({ logit }) => logit - nucleus[0].logit >= Math.log(least))
  const last =
    noise.uniform(-1) < xtcProbability && withChances(kept).findLast(({ chance }) => chance >= xtcThreshold)
  return last ? kept.filter(({ logit }) => logit <= last.logit) : kept
}

/** The token that follows `answer`, or -1. `allows` stands for a grammar. */
export function referenceToken(row, settings, { allows = () => true, ...history }) {
  const { temperature = 1, seed } = settings
  const noise = new Noise(seed, history.answer.length)
  let sorted = adjusted(row, settings, history)
  // Where the grammar refuses all that truncation leaves, more and more of what it refuses is dropped beforehand.
  for (const checked of [0, SHORTLIST_SIZE, 1024, row.length]) {
    const isHopeless = checked > 0 && !sorted.slice(0, checked).some(({ token }) => allows(token))
    sorted = sorted.filter(({ token }, at) => at >= checked || allows(token))
    if (isHopeless) continue
    const scored = truncated(sorted, settings, noise).map(({ token, logit }) => ({
      token,
      logit: temperature > 0 ? logit / temperature + noise.gumbel(token) : logit,
    }))
    const winner = inOrder(scored).find(({ token }) => allows(token))
    if (winner) return winner.token
  }
  return -1
}
