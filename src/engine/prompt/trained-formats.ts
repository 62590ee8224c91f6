import type { CallFormatName } from "../../output/formats.js"

/** What identifies a model in its GGUF header. Many files lack `general.name`, so that is not used. */
export interface ModelIdentity {
  architecture: string
  /** The length of its embeddings, which tells the sizes of one family apart. */
  width?: number
  template: string
}

/** Models that were trained on a tool format which their template does not render. */
const TRAINED_FORMATS: [CallFormatName, (model: ModelIdentity) => boolean][] = [
  // The two smaller SmolLM2 models have the same template, and were not trained on calls.
  [
    "smollm2",
    ({ architecture, template, width }) =>
      architecture === "llama" && template.includes("named SmolLM,") && width === 2048,
  ],
  ["hermes", ({ architecture }) => architecture === "smollm3"],
  [
    "lfm2",
    ({ architecture, template }) => architecture.startsWith("lfm2") && template.includes("List of tools:"),
  ],
]

export function trainedFormatOf(model: ModelIdentity): CallFormatName | undefined {
  return TRAINED_FORMATS.find(([, matches]) => matches(model))?.[0]
}
