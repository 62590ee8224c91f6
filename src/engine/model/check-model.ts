import { messageOf } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import { parseRequest } from "../../../adapters/openai/chat/inbound/parse-request.js"
import type { MemoryCheck, ModelCheck, TemplateCheck } from "../diagnostics.js"
import type { LoadOptions } from "../model.js"
import { createPrompter } from "./chat-template.js"
import { readDraftFile } from "./draft-model.js"
import { type LoadedModel, loadWithoutWeights } from "./load.js"
import { measureMachine } from "./machine.js"
import type { ModelFile } from "./model-file.js"
import { configuredPlacement } from "./place-weights.js"
import { planMemory } from "./plan-memory.js"

function checkTemplate(model: LoadedModel, { config }: LoadOptions): TemplateCheck {
  if (model.file.isEncoder) return { kind: "encoder" }
  const own = config.chat_template ?? model.file.chatTemplate
  const prompter = createPrompter(model, config)
  try {
    prompter.prompt(parseRequest({ body: { messages: [{ role: "user", content: "Hi" }] } }), [], new Losses())
  } catch (error) {
    return { kind: "broken", reason: messageOf(error).replace(/^messages: /, "") }
  }
  return { kind: "usable", own: own !== undefined, toolFormat: prompter.traits.callFormat }
}

async function checkMemory(file: ModelFile, options: LoadOptions): Promise<MemoryCheck> {
  const machine = measureMachine(file.runtime, { asIfIdle: true })
  const plan = await planMemory(file, options, machine)
  const { placement, shape, leastBytes, gpuSummary, shortfall } = plan
  const wantedLayers = configuredPlacement(file, options.config, machine).gpuLayers
  return {
    bytes: plan.ramBytes + (plan.vram?.used ?? 0),
    leastBytes,
    contextSize: shape.contextSize,
    sequences: shape.sequences,
    gpuSummary,
    overflowsGpu: placement.gpuLayers < wantedLayers,
    shortfall,
    fits: !plan.isRefused && !plan.exceedsRam,
  }
}

/** For `doctor`: plans a model's memory and tries its template, without loading its weights. */
export async function checkModel(options: LoadOptions): Promise<ModelCheck> {
  const { draftPath } = options
  const model = await loadWithoutWeights(options).catch(() => {
    throw new Error(
      `llama.cpp cannot read ${options.path}: it is damaged, or of an architecture that is too new`,
    )
  })
  const { file } = model
  const draftFault = draftPath && (await readDraftFile(draftPath, file).then(() => undefined, messageOf))
  return {
    memory: await checkMemory(file, draftFault ? { ...options, draftPath: undefined } : options),
    trainedContext: file.trainedContext,
    draftFault,
    template: checkTemplate(model, options),
  }
}
