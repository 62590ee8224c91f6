import { messageOf } from "../../../adapters/internal/errors.js"
import { Losses } from "../../../adapters/internal/losses.js"
import { parseRequest } from "../../../adapters/openai/chat/inbound/parse-request.js"
import type { ModelCheck, TemplateCheck } from "../diagnostics.js"
import type { LoadOptions } from "../model.js"
import { createPrompter } from "./chat-template.js"
import { estimateContextBytes } from "./context-bytes.js"
import { readDraftFile } from "./draft-model.js"
import { type LoadedModel, loadWithoutWeights } from "./load.js"
import { likelyContextSize } from "./model-info.js"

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

/** For `doctor`: estimates a model's memory and tries its template, without loading its weights. */
export async function checkModel(options: LoadOptions): Promise<ModelCheck> {
  const { bytes, config, draftPath } = options
  const model = await loadWithoutWeights(options).catch(() => {
    throw new Error(
      `llama.cpp cannot read ${options.path}: it is damaged, or of an architecture that is too new`,
    )
  })
  const { file } = model
  const draftFault = draftPath && (await readDraftFile(draftPath, file).then(() => undefined, messageOf))
  const contextSize = likelyContextSize(file, options)
  return {
    bytes: bytes + estimateContextBytes(file, config, { contextSize, sequences: 1 }),
    contextSize,
    trainedContext: file.trainedContext,
    draftFault,
    template: checkTemplate(model, options),
  }
}
