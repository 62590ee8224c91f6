import type { LlamaModel } from "node-llama-cpp"
import type { LocalModelConfig } from "../../../config/schema.js"
import { Prompter } from "../../prompt/prompter.js"
import { CHATML, compileTemplate } from "../../prompt/template.js"
import type { Vocabulary } from "../../prompt/vocabulary.js"
import { compileNativeTemplate } from "./native.js"

export function templateOf(model: LlamaModel): string {
  return model.fileInfo.metadata.tokenizer.chat_template ?? CHATML
}

export function createPrompter(
  model: LlamaModel,
  vocabulary: Vocabulary,
  config: LocalModelConfig,
): Prompter {
  const source = templateOf(model)
  const constants = { bos_token: model.tokens.bosString ?? "", eos_token: model.tokens.eosString ?? "" }
  const render = compileTemplate(source, constants, (text) => compileNativeTemplate(model.llama, text))
  return new Prompter(render, source, vocabulary, config.tool_format)
}
