import type { LlamaModel } from "node-llama-cpp"
import type { LocalModelConfig } from "../../../config/schema.js"
import { Prompter } from "../../prompt/prompter.js"
import { CHATML, compileTemplate } from "../../prompt/template.js"
import { trainedFormatOf } from "../../prompt/trained-formats.js"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import { numberOf } from "./metadata.js"
import { compileNativeTemplate } from "./native.js"

/** The configuration's `chat_template` must have been through `withTemplateText`. */
export function templateOf(model: LlamaModel, config: LocalModelConfig): string {
  return config.chat_template ?? model.fileInfo.metadata.tokenizer.chat_template ?? CHATML
}

export function createPrompter(
  model: LlamaModel,
  vocabulary: Vocabulary,
  config: LocalModelConfig,
): Prompter {
  const source = templateOf(model, config)
  const constants = { bos_token: model.tokens.bosString ?? "", eos_token: model.tokens.eosString ?? "" }
  const render = compileTemplate(source, constants, (text) => compileNativeTemplate(model.llama, text))
  const width = numberOf(model, "ARCH.embedding_length")
  const trainedFormat = trainedFormatOf({ architecture: model.architecture, width, template: source })
  return new Prompter(render, source, vocabulary, {
    format: config.tool_format,
    trainedFormat,
    thinks: config.thinking,
  })
}
