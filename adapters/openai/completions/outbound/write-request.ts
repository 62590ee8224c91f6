import { withExtra } from "../../../internal/extra.js"
import type { Losses } from "../../../internal/losses.js"
import type { InternalRequest } from "../../../internal/request.js"
import { type SettingNames, writeSettings } from "../../../internal/settings.js"
import { replay } from "../../../internal/spelling.js"
import type { Codec, ResolvedTarget } from "../../../provider.js"
import { type ModelRules, TEXT_ONLY, withQuirks } from "../../../transform/quirks.js"
import type { WireCall } from "../../../wire.js"
import { addExtensions, extensionField, setFields, withAcceptedSeed } from "../../shared/extensions.js"
import { createEventReader } from "../../shared/outbound/read-reply.js"
import { streamFields } from "../../shared/outbound/write-fields.js"
import { SHARED_SETTINGS } from "../../shared/protocol.js"
import { COMPLETIONS } from "../protocol.js"
import type { RequestBody } from "../types.js"

const OWN_SETTINGS = {
  ...SHARED_SETTINGS,
  maxTokens: "max_tokens",
  logprobs: "logprobs",
} satisfies SettingNames<keyof RequestBody>

function rules({ issuer, quirks }: ResolvedTarget, request: InternalRequest): ModelRules {
  const names = withAcceptedSeed(OWN_SETTINGS, quirks)
  const own: ModelRules = {
    ...TEXT_ONLY,
    protocol: COMPLETIONS,
    issuer,
    settingField: (setting) => names[setting] ?? extensionField(COMPLETIONS, request, quirks, setting),
  }
  return withQuirks(own, quirks)
}

function writeRequest(request: InternalRequest, { model, quirks }: ResolvedTarget, losses: Losses): WireCall {
  const { inputs = [], suffix, echo } = request.prompt ?? {}
  if (request.format) losses.add("response_format", "dropped", "unsupported-setting")
  const body: RequestBody = {
    model,
    prompt: inputs.length === 1 ? inputs[0] : inputs,
    suffix,
    echo,
    ...writeSettings(request.settings, withAcceptedSeed(OWN_SETTINGS, quirks)),
    ...streamFields(request, quirks),
  }
  addExtensions(COMPLETIONS, body, request, quirks)
  setFields(body, replay(COMPLETIONS, request.extra, "reasoning", request.reasoning))
  const fimPath = suffix !== undefined && quirks.fim_path
  return {
    path: fimPath ? `/..${fimPath}` : quirks.completions_path || "/completions",
    body: withExtra<RequestBody>(COMPLETIONS, body, request.extra),
  }
}

/** How a provider of either OpenAI protocol completes a raw prompt. */
export const completionsCodec: Codec = { rules, writeRequest, createEventReader }
