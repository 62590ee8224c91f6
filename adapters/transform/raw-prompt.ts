import { invalid } from "../internal/errors.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest, RawPrompt } from "../internal/request.js"
import type { Quirks } from "./quirks.js"

/** The inputs, for a target that takes no token ids. */
export function textInputs(inputs: readonly (string | number[])[], param: string): string[] {
  const texts = inputs.filter((input) => typeof input === "string")
  if (texts.length < inputs.length) throw invalid(param, "this provider takes text, not token ids")
  return texts
}

/** Removes from a raw prompt's request what only the engine can do. */
export function withoutEngineFields(
  request: InternalRequest,
  quirks: Quirks | undefined,
  losses: Losses,
): InternalRequest {
  const { prompt, settings } = request
  // llama-server's own route takes both.
  if (quirks?.fim_path === "/infill" && prompt?.suffix !== undefined) return request
  if (prompt?.files?.length) losses.add("input_extra", "dropped", "unsupported-field")
  if (settings.maxTokens !== 0) return request
  // An editor's warm-up asks for no tokens, and many providers take a cap of zero for no cap.
  losses.add("n_predict", "changed", "out-of-range")
  return { ...request, settings: { ...settings, maxTokens: 1 } }
}

/** For a provider without a completions route: sends the prompt as a user's message. */
export function promptAsMessage(
  request: InternalRequest,
  { inputs, suffix, echo }: RawPrompt,
  losses: Losses,
): InternalRequest {
  const [text = "", ...others] = textInputs(inputs, "prompt")
  if (suffix !== undefined) throw invalid("suffix", "this provider has no fill-in-the-middle")
  if (others.length > 0) throw invalid("prompt", "this provider takes one prompt a request")
  losses.add("prompt", "changed", "unsupported-field")
  if (echo) losses.add("echo", "dropped", "unsupported-setting")
  return {
    ...request,
    prompt: undefined,
    messages: [{ role: "user", parts: [{ type: "text", text }], path: "prompt" }],
  }
}
