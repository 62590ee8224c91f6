import { withExtra } from "../../../internal/extra.js"
import type { Losses } from "../../../internal/losses.js"
import type { InternalRequest } from "../../../internal/request.js"
import { type SettingNames, settingsIn, withoutRejected, writeSettings } from "../../../internal/settings.js"
import type { Codec, ResolvedTarget } from "../../../provider.js"
import { type Capabilities, TEXT_ONLY } from "../../../transform/capabilities.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { WireCall } from "../../../wire.js"
import { acceptedExtensions, acceptedSeed, EXTENSION_SETTINGS } from "../../shared/extensions.js"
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

function settingNames(quirks: Quirks, sameProtocol: boolean): SettingNames {
  const own = withoutRejected(OWN_SETTINGS, quirks)
  return {
    ...own,
    ...acceptedSeed(quirks.accepts),
    ...(sameProtocol ? undefined : acceptedExtensions(quirks.accepts)),
  }
}

function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === COMPLETIONS
  return {
    ...TEXT_ONLY,
    protocol: COMPLETIONS,
    issuer,
    settings: [
      ...settingsIn(settingNames(quirks, sameProtocol)),
      ...(sameProtocol ? EXTENSION_SETTINGS : []),
    ],
  }
}

function writeRequest(request: InternalRequest, { model, quirks }: ResolvedTarget, losses: Losses): WireCall {
  const { inputs = [], suffix, echo } = request.prompt ?? {}
  if (request.format) losses.add("response_format", "dropped", "unsupported-setting")
  const body: RequestBody = {
    model,
    prompt: inputs.length === 1 ? inputs[0] : inputs,
    suffix,
    echo,
    ...writeSettings(request.settings, settingNames(quirks, request.protocol === COMPLETIONS)),
    ...streamFields(request, quirks),
  }
  return {
    path: quirks.completions_path || "/completions",
    body: withExtra<RequestBody>(COMPLETIONS, body, request.extra),
  }
}

/** How a provider of either OpenAI protocol completes a raw prompt. */
export const completionsCodec: Codec = { capabilities, writeRequest, createEventReader }
