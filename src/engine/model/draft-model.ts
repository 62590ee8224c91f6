import { basename } from "node:path"
import { ProxyError } from "../../../adapters/internal/errors.js"
import type { LocalModelConfig } from "../../config/schema.js"
import { Model, type ModelParams } from "../llama/model.js"
import { lastGpu, ON_CPU, type Placement, placementParams } from "../llama/placement.js"
import type { LoadOptions } from "../model.js"
import { ModelFile } from "./model-file.js"
import type { PlacedModel } from "./place-weights.js"

/** The weights of a model's draft layers: the model itself, or a separate draft file. */
export interface DraftModel {
  native: Model
  sharesCache: boolean
}

/** Why a file cannot draft for a model, if it cannot. llama.cpp would abort on most of these. */
function whyUnfit(draft: ModelFile, model: ModelFile): string | undefined {
  if (!draft.isGemmaAssistant && !draft.hasDraftLayers)
    return "it holds no multi-token prediction (MTP) layers. Small models, EAGLE-3 and DFlash files are not supported"
  if ((draft.isGemmaAssistant ? "gemma4" : draft.architecture) !== model.architecture)
    return `it is for another architecture, ${draft.architecture}`
  return undefined
}

function refusal(draftPath: string, reason: string): ProxyError {
  return new ProxyError("internal", `Its draft, ${basename(draftPath)}, cannot be used: ${reason}`)
}

/** Reads a draft file's header, and throws if that shows it cannot draft for the model. */
export async function readDraftFile(draftPath: string, model: ModelFile): Promise<ModelFile> {
  const draft = await ModelFile.read(model.runtime, draftPath)
  const reason = whyUnfit(draft, model)
  if (reason) throw refusal(draftPath, reason)
  return draft
}

/** Whether a model is to draft with the layers in its own file. */
export function usesOwnDraftLayers(file: ModelFile, { draft = true }: LocalModelConfig): boolean {
  return draft === true && file.hasDraftLayers
}

/** Draft layers go beside the model's last layer, whose output they read. */
function besideLastLayer(placement: Placement, draft: ModelFile): Placement {
  if (placement.gpuLayers === 0) return ON_CPU
  const split = placement.split.map((_, index) => Number(index === lastGpu(placement)))
  return { gpuLayers: draft.layers, split, overrides: [] }
}

/**
 * Loads the file that the configuration's `draft` names, or else uses the model's own draft layers, if it has any.
 * `paramsFor` adds the parameters of a dry run.
 */
export async function loadDraftModel(
  { file, native, placement }: PlacedModel,
  { draftPath, config }: LoadOptions,
  paramsFor?: (draft: ModelFile) => ModelParams,
): Promise<DraftModel | undefined> {
  if (!draftPath) return usesOwnDraftLayers(file, config) ? { native, sharesCache: false } : undefined
  const draftFile = await readDraftFile(draftPath, file)
  const draft = await Model.load(native.c, draftPath, {
    load_mtp: true,
    ...placementParams(besideLastLayer(placement, draftFile)),
    ...paramsFor?.(draftFile),
  })
  if (draft.width !== native.width || draft.tokenizer.size !== native.tokenizer.size)
    throw refusal(draftPath, "it is for a model of another size, or with another vocabulary")
  return { native: draft, sharesCache: draftFile.isGemmaAssistant }
}
