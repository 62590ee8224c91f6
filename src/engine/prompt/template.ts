import { Template } from "@huggingface/jinja"
import { messageOf } from "../../../adapters/internal/errors.js"
import type { JsonObject } from "../../../adapters/util/json.js"
import { SCANNED_SAMPLE, scanOf, shortenScans } from "./shorten-scans.js"

export type Render = (variables: JsonObject) => string

/** For a model that has no template of its own. */
export const CHATML = `{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`

function lazily(compile: () => Render): Render {
  let render: Render | undefined
  return (variables) => {
    render ??= compile()
    return render(variables)
  }
}

type Compile = (source: string) => Render

/** Renders in JavaScript, which is several times quicker, or else by llama.cpp's engine, which knows more Jinja. */
function inEitherEngine(source: string, constants: JsonObject, compileNative: Compile): Render {
  const inJavaScript = lazily(() => {
    const template = new Template(source)
    return (variables) => template.render(variables)
  })
  const inLlamaCpp = lazily(() => compileNative(source))
  return (variables) => {
    const all = JSON.parse(JSON.stringify({ ...constants, ...variables }))
    try {
      return inJavaScript(all)
    } catch (error) {
      try {
        return inLlamaCpp(all)
      } catch (nativeError) {
        // The JavaScript engine's message is the clearer, unless that engine could not parse the template.
        throw new Error(
          messageOf(/^(Parser|Lexer|Syntax|Unknown)/.test(messageOf(error)) ? nativeError : error),
        )
      }
    }
  }
}

function renderAlike(first: Render, second: Render): boolean {
  const variables = { messages: SCANNED_SAMPLE, add_generation_prompt: true }
  try {
    return first(variables) === second(variables)
  } catch {
    return false
  }
}

/** Some vision models' templates read a message only as a list of parts, and render nothing for a string. */
function withContentAsNeeded(render: Render): Render {
  const inParts: Render = (variables) => {
    const messages = (variables.messages as JsonObject[]).map((message) => ({
      ...message,
      content: [{ type: "text", text: message.content }],
    }))
    return render({ ...variables, messages })
  }
  return !showsContent(render) && showsContent(inParts) ? inParts : render
}

function showsContent(render: Render): boolean {
  try {
    return render({ messages: [{ role: "user", content: "PROBE_ASK" }] }).includes("PROBE_ASK")
  } catch {
    return false
  }
}

/** Faults in published templates, each with its correction. */
const CORRECTIONS: [faulty: string, corrected: string][] = [
  // Gemma 4 leaves out a parameter that is named like a schema's keyword, such as `description`.
  ["if key not in standard_keys -%}", "if key not in standard_keys or value is mapping -%}"],
]

export function compileTemplate(published: string, constants: JsonObject, compileNative: Compile): Render {
  const source = CORRECTIONS.reduce(
    (text, [faulty, corrected]) => text.replaceAll(faulty, corrected),
    published,
  )
  const original = withContentAsNeeded(inEitherEngine(source, constants, compileNative))
  const rewritten = shortenScans(source)
  if (rewritten === source) return original
  const render = inEitherEngine(rewritten, constants, compileNative)
  const quick: Render = (variables) =>
    render({ ...variables, scan: scanOf(variables.messages as JsonObject[]) })
  // A template may hold the same words as a known one and mean something else by them.
  return renderAlike(original, quick) ? quick : original
}
