import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import { lookup, omit } from "../../util/json.js"
import type { Quirks } from "../quirks.js"

export const BETA_HEADER = "anthropic-beta"

/** The flags that need no field which only the Messages API has, and so work through Bedrock's Converse too. */
export const CONVERSE_BETAS = ["context-1m-2025-08-07", "interleaved-thinking-2025-05-14"]

/** The names under which Bedrock and Vertex have a feature of Anthropic's own API. */
const AT_CLOUDS: Record<string, string> = { "advanced-tool-use-2025-11-20": "tool-search-tool-2025-10-19" }

export function betasIn({ headers }: Pick<InternalRequest, "headers">): string[] {
  return headers?.[BETA_HEADER]?.match(/[^\s,]+/g) ?? []
}

/** The flags that the model takes. A field that needed one of the others is then refused, and dropped, by its own name. */
export function fitBetas(asked: readonly string[], { betas, rejects }: Quirks, losses: Losses): string[] {
  const takes = (flag: string | undefined): boolean =>
    flag !== undefined && (betas?.includes(flag) ?? true) && !rejects?.includes(`${BETA_HEADER}.${flag}`)
  const fitted = asked.flatMap((flag) => [flag, lookup(AT_CLOUDS, flag)].find(takes) ?? [])
  if (fitted.length < asked.length) losses.add(BETA_HEADER, "ignored", "unsupported-field")
  return [...new Set(fitted)]
}

/** `fitted`'s headers, with those of the client's flags that the model takes. */
export function withFittedBetas(
  fitted: InternalRequest["headers"],
  asked: InternalRequest,
  quirks: Quirks,
  losses: Losses,
): InternalRequest["headers"] {
  const flags = betasIn(asked)
  const taken = fitBetas(flags, quirks, losses).join(",")
  if (fitted && taken === flags.join(",")) return fitted
  const others = omit(fitted ?? {}, [BETA_HEADER]) as Record<string, string>
  return taken ? { ...others, [BETA_HEADER]: taken } : others
}
