import { defaultQuirks as anthropicQuirks } from "../../anthropic/outbound/write-request.js"
import { fitSampling, planThinking } from "../../anthropic/outbound/write-thinking.js"
import { VENDOR as ANTHROPIC } from "../../anthropic/protocol.js"
import type { Losses } from "../../internal/losses.js"
import { COMMON_EFFORTS, effortOf } from "../../internal/reasoning.js"
import type { Effort, InternalRequest } from "../../internal/request.js"
import type { Settings } from "../../internal/settings.js"
import type { ResolvedTarget } from "../../provider.js"
import { CONVERSE_BETAS } from "../../transform/fit/betas.js"
import type { Quirks } from "../../transform/quirks.js"
import { type JsonObject, unlessBlank } from "../../util/json.js"
import { BEDROCK } from "../protocol.js"
import { needsCitations } from "./pdfs.js"

/** What goes in `additionalModelRequestFields`, and the settings that go with it. */
export interface ModelFields {
  fields: JsonObject
  settings: Settings
}

/** A family of models on Bedrock. Each supports a different subset of the Converse API. */
export interface Family {
  /** It is matched anywhere in an id, because a region or an ARN may come first. */
  ids: RegExp
  /** The vendor of its seals, if that vendor's own API accepts them too. */
  issuer?: string
  quirks(target: ResolvedTarget, request: InternalRequest): Quirks
  /** Whether a tool's result can have a status, and hold media. */
  richResults?: boolean
  /** Whether a cache point may follow a tool, and be kept for an hour. `cache_hints` says if it takes any. */
  cachesTools?: boolean
  longCache?: boolean
  /** Whether it sees a PDF's pages, and not only their text, once the document has `citations.enabled`. */
  citesPdfs?: boolean
  /** The names under which it takes `top_k` and thinking. Absent if we do not know them. */
  fields?: readonly string[]
  writeFields?(request: InternalRequest, target: ResolvedTarget, losses: Losses): ModelFields
}

function claude(ids: RegExp, features: Pick<Family, "cachesTools" | "longCache" | "citesPdfs">): Family {
  return {
    ids,
    issuer: ANTHROPIC,
    ...features,
    richResults: true,
    quirks: (target, request) => ({
      ...anthropicQuirks(target, request),
      one_sampler: true,
      cache_hints: features.cachesTools ? "cache_control" : "none",
      betas: request.protocol === BEDROCK ? undefined : CONVERSE_BETAS,
      // Claude refuses a schema beside citations. A schema can be asked for in words, and a scanned page cannot.
      json_schema:
        request.format && features.citesPdfs && needsCitations(request, target) ? false : undefined,
    }),
    fields: ["top_k", "thinking", "reasoning_config", "output_config"],
    writeFields(request, target, losses) {
      const plan = planThinking(request, target, false, losses)
      const settings = { ...fitSampling(request, plan, target.quirks, losses), maxTokens: plan.maxTokens }
      const output_config = unlessBlank({ effort: plan.effort })
      return { settings, fields: { top_k: settings.topK, thinking: plan.thinking, output_config } }
    },
  }
}

function effortOn(
  { reasoning }: Pick<InternalRequest, "reasoning">,
  known: readonly Effort[] = COMMON_EFFORTS,
): string | undefined {
  if (!reasoning || reasoning.enabled === false) return undefined
  return effortOf(reasoning, known) ?? "medium"
}

const NOVA: Family = {
  ids: /amazon\.nova/,
  richResults: true,
  quirks: ({ model }) => ({
    cache_hints: "cache_control",
    json_schema: false,
    thinks: /nova-(micro|lite|pro|premier)/.test(model) ? "never" : "on_request",
  }),
  fields: ["reasoningConfig"],
  writeFields(request, _, losses) {
    const maxReasoningEffort = effortOn(request)
    const reasoningConfig = maxReasoningEffort && { type: "enabled", maxReasoningEffort }
    const { stop, maxTokens, temperature, topP } = request.settings
    if (maxReasoningEffort !== "high") return { settings: request.settings, fields: { reasoningConfig } }
    // At its highest effort it refuses sampling settings and a token limit.
    for (const [name, value] of Object.entries({ max_tokens: maxTokens, temperature, top_p: topP }))
      if (value !== undefined) losses.add(name, "dropped", "conflicting-setting")
    return { settings: { stop }, fields: { reasoningConfig } }
  },
}

/** For models that refuse a tool result and user text in the same turn. */
const PLAIN: Quirks = { alternate_roles: true, prefill: false }

/** The first that matches is used. */
const FAMILIES: Family[] = [
  claude(/claude-(3-(haiku|sonnet|opus|5-sonnet)|v2|instant)/, {}),
  claude(/claude-(3-|\w+-4-(1-)?20)/, { cachesTools: true, citesPdfs: true }),
  claude(/claude/, { cachesTools: true, longCache: true, citesPdfs: true }),
  NOVA,
  {
    ids: /openai\.gpt-oss|moonshot/,
    quirks: () => ({ ...PLAIN, rejects: ["stop"] }),
    fields: ["reasoning_effort"],
    writeFields: (request) => ({
      settings: request.settings,
      fields: { reasoning_effort: effortOn(request) },
    }),
  },
  {
    ids: /openai\.gpt-/,
    quirks: () => ({ ...PLAIN, efforts: ["low", "medium", "high", "xhigh"] }),
    fields: ["reasoning"],
    writeFields({ settings, reasoning }, { quirks }) {
      const effort = reasoning?.enabled === false ? "none" : effortOn({ reasoning }, quirks.efforts)
      return { settings, fields: { reasoning: effort && { effort } } }
    },
  },
  {
    ids: /meta\.llama|cohere\.|ai21\.|mistral\.(mixtral|mistral-(7b|small))/,
    quirks: () => ({ ...PLAIN, forced_tools: "never", json_schema: false }),
  },
]

const OTHER: Family = { ids: /./, quirks: () => PLAIN }

/** An application's inference profile hides its model. `issuer = "anthropic"` then says that it is Claude. */
export function familyOf({ model, issuer }: ResolvedTarget): Family {
  const id = issuer === ANTHROPIC && !model.includes("claude") ? "claude" : model
  return FAMILIES.find(({ ids }) => ids.test(id)) ?? OTHER
}

export function withIssuer(target: ResolvedTarget): ResolvedTarget {
  const { issuer = target.issuer } = familyOf(target)
  return { ...target, issuer }
}
