import type { LlamaModel } from "node-llama-cpp"
import type { LocalModelConfig } from "../../../config/schema.js"
import { Prompter } from "../../prompt/prompter.js"
import { CHATML, compileTemplate } from "../../prompt/template.js"
import { compileNativeTemplate } from "./native.js"
import type { Vocabulary } from "./vocabulary.js"

export function templateOf(model: LlamaModel): string {
  return model.fileInfo.metadata.tokenizer.chat_template ?? CHATML
}

/** `doctor` tries a template with the very prompter that the engine would make of it. */
export function prompterFor(model: LlamaModel, vocabulary: Vocabulary, config: LocalModelConfig): Prompter {
  const source = templateOf(model)
  const constants = { bos_token: model.tokens.bosString ?? "", eos_token: model.tokens.eosString ?? "" }
  const render = compileTemplate(source, constants, (text) => compileNativeTemplate(model.llama, text))
  return new Prompter(render, source, vocabulary, config.tool_format)
}
