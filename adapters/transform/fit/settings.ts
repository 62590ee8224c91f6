import type { Losses } from "../../internal/losses.js"
import { dropSetting, SETTINGS, type Setting, type Settings } from "../../internal/settings.js"
import type { Quirks } from "../quirks.js"

/** The settings that the model takes, each within its range. `rejected` may name them as Chat does. */
export function fitSettings(
  asked: Settings,
  quirks: Quirks,
  rejected: readonly string[] | undefined,
  losses: Losses,
): Settings {
  const settings = { ...asked }
  if (rejected) {
    const renamed = quirks.accepts?.includes("random_seed") ? "seed" : undefined
    for (const setting of Object.keys(asked) as Setting[])
      if (setting !== renamed && rejected.includes(SETTINGS[setting].label))
        dropSetting(settings, setting, losses)
  }
  function clamp(setting: "maxTokens" | "temperature" | "logprobs", most: number | undefined): void {
    const value = settings[setting]
    if (value === undefined || most === undefined || (value >= 0 && value <= most)) return
    settings[setting] = Math.min(Math.max(value, 0), most)
    losses.add(SETTINGS[setting].label, "changed", "out-of-range")
  }
  clamp("maxTokens", quirks.max_output)
  clamp("temperature", quirks.max_temperature)
  clamp("logprobs", quirks.max_logprobs)
  if ((settings.choices ?? 1) > (quirks.max_choices ?? Infinity)) dropSetting(settings, "choices", losses)
  const stop = settings.stop?.filter((text) => quirks.blank_text !== false || /\S/.test(text))
  if (stop && Math.min(stop.length, quirks.max_stop ?? Infinity) !== settings.stop?.length) {
    settings.stop = stop.length > 0 ? stop.slice(0, quirks.max_stop) : undefined
    losses.add("stop", "changed", "out-of-range")
  }
  return settings
}
