import { COMMON_EFFORTS, effortOf } from "../../../adapters/internal/reasoning.js"
import { EFFORTS, type Effort, type Reasoning } from "../../../adapters/internal/request.js"
import type { JsonObject } from "../../../adapters/util/json.js"

/** How one template is told whether to think, and how hard. */
export interface ThinkingSwitches {
  /** The variables that turn thinking on, and off. */
  on: JsonObject
  off: JsonObject
  /** The efforts to choose among. */
  efforts: readonly Effort[]
  /** The white space that the template puts between the end of the thinking and the answer. */
  spaceAfter: string
}

/** Renders a question with these variables. The text is empty if the template refuses them. */
type TryRender = (variables: JsonObject) => string

const ON = { enable_thinking: true, thinking: true }
const OFF = { enable_thinking: false, thinking: false }
const UNKNOWN_EFFORT = "unheard"

/** An effort under each name that templates have for it. Nemotron's have a flag for their one lower effort. */
function effortVariables(effort: string | undefined): JsonObject {
  if (effort === undefined) return {}
  const isLow = effort === "minimal" || effort === "low"
  return {
    reasoning_effort: effort,
    thinking_effort: effort,
    reasoning_strength: effort,
    low_effort: isLow,
    medium_effort: isLow || effort === "medium",
  }
}

/**
 * Finds the efforts that a template knows. Given an unknown one, a template may refuse it, print it, or use its
 * default.
 */
function probeEfforts(renderEffort: (effort: string) => string): readonly Effort[] {
  const fallback = renderEffort(UNKNOWN_EFFORT).toLowerCase()
  if (fallback.includes(UNKNOWN_EFFORT)) return COMMON_EFFORTS
  const prompts = new Map(EFFORTS.map((effort) => [effort, renderEffort(effort).toLowerCase()]))
  const known = EFFORTS.filter((effort) => prompts.get(effort) && prompts.get(effort) !== fallback)
  if (fallback === "") return known
  // GLM's prompt names its default, "Max", which must not be used for "medium". A default that the prompt does not name
  // is taken to stand for the common efforts.
  const names = (prompt = "", effort: Effort): boolean => prompt.split(/\W/).includes(effort)
  const named = EFFORTS.filter(
    (effort) => names(fallback, effort) && known.some((other) => !names(prompts.get(other), effort)),
  )
  return [...new Set([...known, ...(named.length > 0 ? named : COMMON_EFFORTS)])]
}

/** `close` is the marker that ends the model's thinking. */
export function probeSwitches(render: TryRender, close: string | undefined): ThinkingSwitches {
  const renderEffort = (effort: string): string => render({ ...ON, ...effortVariables(effort) })
  const efforts = probeEfforts(renderEffort)
  const changes = (base: JsonObject, extra: JsonObject): boolean =>
    ![render(base), ""].includes(render({ ...base, ...extra }))
  const knowsNone = !renderEffort(UNKNOWN_EFFORT) && renderEffort("none") !== ""
  // MiniMax-M3's switch, Seed's, and Muse's.
  const otherOffs = [{ thinking_mode: "disabled" }, { thinking_budget: 0 }, { disable_reasoning: true }]
  const off: JsonObject = Object.assign({}, OFF, ...otherOffs.filter((extra) => changes(OFF, extra)))
  const offPrompt = render(off)
  const closesThinking = close !== undefined && offPrompt.trimEnd().endsWith(close)
  // If the "off" prompt does not close the thinking, the model may think anyway, so it is given the lowest effort.
  if (!closesThinking)
    Object.assign(off, effortVariables(knowsNone ? "none" : effortOf({ effort: "minimal" }, efforts)))
  const enabled = { thinking_mode: "enabled" }
  const on: JsonObject = { ...ON, ...(changes(ON, enabled) ? enabled : {}) }
  // Mistral Medium and Hunyuan think only when they are given an effort.
  if (render(on) === render(off)) Object.assign(on, effortVariables(effortOf({ effort: "medium" }, efforts)))
  return { on, off, efforts, spaceAfter: closesThinking ? offPrompt.slice(offPrompt.trimEnd().length) : "" }
}

/** The template's variables for what a request says about thinking. */
export function thinkingVariables({ on, off, efforts }: ThinkingSwitches, reasoning: Reasoning): JsonObject {
  if (reasoning.enabled === false) return off
  return { ...(reasoning.enabled ? on : {}), ...effortVariables(effortOf(reasoning, efforts)) }
}
