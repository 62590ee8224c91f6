import { Template } from "@huggingface/jinja"
import { messageOf } from "../../../adapters/internal/errors.js"
import type { JsonObject } from "../../../adapters/util/json.js"
import { renderWithDigits } from "./render-with-digits.js"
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

/**
 * The JavaScript Jinja engine passes arguments to a function as its own wrapped values. This makes plain JSON of them.
 */
function unwrap(contents: unknown): unknown {
  if (Array.isArray(contents)) return contents.map(({ value }) => unwrap(value))
  if (!(contents instanceof Map)) return contents
  return Object.fromEntries([...contents].map(([key, { value }]) => [key, unwrap(value)]))
}

/** Jinja's `dict`, which neither engine has. Its arguments are a mapping or pairs, and the keyword arguments. */
function dict(...sources: unknown[]): JsonObject {
  const pairsOf = (source: unknown) => (Array.isArray(source) ? source : Object.entries(source ?? {}))
  return Object.fromEntries(sources.map(unwrap).flatMap(pairsOf))
}

type Compile = (source: string) => Render

/** Renders in JavaScript, which is several times quicker, or else by llama.cpp's engine, which knows more Jinja. */
function inEitherEngine(source: string, constants: JsonObject, compileNative: Compile): Render {
  const inJavaScript = lazily(() => {
    const template = new Template(source)
    return (variables) => template.render({ dict, ...variables })
  })
  const inLlamaCpp = lazily(() => compileNative(source))
  const inEither: Render = (all) => {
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
  return (variables) => renderWithDigits(inEither, { ...constants, ...variables })
}

/** The prompt for a sample conversation. It is empty if the template refuses the sample. */
export function trySample(render: Render, messages: readonly JsonObject[], variables?: JsonObject): string {
  try {
    return render({ ...variables, messages, add_generation_prompt: true })
  } catch {
    return ""
  }
}

export const QUESTION = { role: "user", content: "PROBE_ASK" }

/**
 * With no tools, Transformers sets `tools` to none and llama.cpp leaves it undefined. A template written for one of
 * them may announce tools under the other, so this uses whichever value gives the shorter prompt.
 */
function withNoToolsAsNeeded(render: Render): Render {
  const asNone: Render = (variables) => render({ ...variables, tools: variables.tools ?? null })
  const sample = [{ role: "system", content: "PROBE_NOTE" }, QUESTION]
  const lengthIn = (one: Render): number => trySample(one, sample).length || Number.POSITIVE_INFINITY
  return lengthIn(asNone) < lengthIn(render) ? asNone : render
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
  const showsContent = (one: Render): boolean => trySample(one, [QUESTION]).includes(QUESTION.content)
  return !showsContent(render) && showsContent(inParts) ? inParts : render
}

/** In Python's Jinja, `| string` writes `True`, and models were trained on that. The JavaScript engine writes `true`. */
const asPythonString = (name: string): [string, string] => [
  `${name} | string`,
  `(('True' if ${name} else 'False') if ${name} is boolean else ${name} | string)`,
]

/** Faults in published templates or in how they are rendered, each with its correction. */
const CORRECTIONS: [faulty: string, corrected: string][] = [
  // Gemma 4 leaves out a parameter that is named like a schema's keyword, such as `description`.
  ["if key not in standard_keys -%}", "if key not in standard_keys or value is mapping -%}"],
  // Command R+ fails on an object that does not give the type of its other members.
  [
    "json_to_python_type(json_spec.additionalProperties) +",
    "(json_to_python_type(json_spec.additionalProperties) if json_spec.additionalProperties is mapping else 'Any') +",
  ],
  // Qwen3.5's and LFM2's names for an argument of a call.
  ...["args_value", "arg_value"].map(asPythonString),
]

export function compileTemplate(published: string, constants: JsonObject, compileNative: Compile): Render {
  const source = CORRECTIONS.reduce(
    (text, [faulty, corrected]) => text.replaceAll(faulty, corrected),
    published,
  )
  const adapted = (render: Render): Render => withNoToolsAsNeeded(withContentAsNeeded(render))
  const original = adapted(inEitherEngine(source, constants, compileNative))
  const rewritten = shortenScans(source)
  if (rewritten === source) return original
  const render = inEitherEngine(rewritten, constants, compileNative)
  const quick = adapted((variables) =>
    render({ ...variables, scan: scanOf(variables.messages as JsonObject[]) }),
  )
  // A template may contain a known scan's text with another meaning, so the rewrite is used only if it renders a sample
  // the same.
  const expected = trySample(original, SCANNED_SAMPLE)
  return expected && expected === trySample(quick, SCANNED_SAMPLE) ? quick : original
}
