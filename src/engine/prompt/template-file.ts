import { readFile } from "node:fs/promises"
import { resolve } from "node:path"
import { messageOf } from "../../../adapters/internal/errors.js"
import { SetupError } from "../../config/errors.js"
import type { LocalModelConfig } from "../../config/schema.js"

/** `chat_template` is Jinja, or the path of a file of it, from the folder `base`. This makes it the text. */
export async function withTemplateText(config: LocalModelConfig, base: string): Promise<LocalModelConfig> {
  const { chat_template: given } = config
  if (given === undefined) return config
  const text = /\{[{%]/.test(given)
    ? given
    : await readFile(resolve(base, given), "utf8").catch((error: unknown) => {
        throw new SetupError(`chat_template cannot be read: ${messageOf(error)}`)
      })
  return { ...config, chat_template: text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n") }
}
