import type { Settings } from "../../../adapters/internal/settings.js"
import type { LocalModelConfig } from "../../config/schema.js"
import type { ModelFile } from "./model-file.js"

/** What the model's configuration says, or else what its GGUF recommends. */
export function samplingDefaults(file: ModelFile, config: LocalModelConfig): Settings {
  const recommended = (key: string): number | undefined => file.number(`general.sampling.${key}`)
  return {
    temperature: config.temperature ?? recommended("temp"),
    topP: config.top_p ?? recommended("top_p"),
    topK: config.top_k ?? recommended("top_k"),
    minP: config.min_p ?? recommended("min_p"),
    repeatPenalty: config.repeat_penalty ?? recommended("penalty_repeat"),
    presencePenalty: config.presence_penalty,
    frequencyPenalty: config.frequency_penalty,
  }
}
