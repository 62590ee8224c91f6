import type { LocalModelConfig } from "../../config/schema.js"
import { compileNativeTemplate } from "../llama/addon.js"
import { Prompter } from "../prompt/prompter.js"
import { CHATML, compileTemplate } from "../prompt/template.js"
import { trainedFormatOf } from "../prompt/trained-formats.js"
import type { LoadedModel } from "./load.js"
import type { ModelFile } from "./model-file.js"

/** The configuration's `chat_template` must have been through `withTemplateText`. */
export function templateOf(file: ModelFile, config: LocalModelConfig): string {
  return config.chat_template ?? file.chatTemplate ?? CHATML
}

export function createPrompter(
  { file, native, vocabulary }: LoadedModel,
  config: LocalModelConfig,
): Prompter {
  const { tokenizer } = native
  const source = templateOf(file, config)
  const spell = (token: number | undefined): string =>
    token === undefined ? "" : tokenizer.spellingOf(token)
  const constants = { bos_token: spell(tokenizer.special.bos), eos_token: spell(tokenizer.special.eos) }
  const render = compileTemplate(source, constants, (text) => compileNativeTemplate(file.runtime.addon, text))
  const width = file.number("ARCH.embedding_length")
  const trainedFormat = trainedFormatOf({ architecture: file.architecture, width, template: source })
  return new Prompter(render, source, vocabulary, {
    format: config.tool_format,
    trainedFormat,
    thinks: config.thinking,
  })
}
