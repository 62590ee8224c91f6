import type { CallFormatName } from "../output/formats.js"

// What `init` and `doctor` learn from the engine. None of it needs a model's weights to be loaded.

export type TemplateCheck =
  | { kind: "encoder" }
  | { kind: "broken"; reason: string }
  /** `own` is false where the model has no template, and gets ChatML. */
  | { kind: "usable"; own: boolean; toolFormat?: CallFormatName }

export interface ModelCheck {
  /** The memory for the weights, and for the fewest sequences of `contextSize` that the configuration allows. */
  bytes: number
  contextSize: number
  trainedContext?: number
  /** Why its draft file cannot be used. */
  draftFault?: string
  template: TemplateCheck
}
