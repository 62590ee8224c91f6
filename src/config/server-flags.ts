import { type JsonObject, omit } from "../../adapters/util/json.js"
import { type LocalModelConfig, localModelSchema } from "./schema.js"

// Translates between llama-server's flags and the keys of a model in the engine.

/** Model keys whose flag takes a number. The first spelling is one that old builds know too. */
const NUMBER_FLAGS = {
  context: ["--ctx-size", "-c"],
  parallel: ["--parallel", "-np"],
  gpu_layers: ["--gpu-layers", "--n-gpu-layers", "-ngl"],
  cpu_experts: ["--n-cpu-moe", "-ncmoe"],
  micro_batch: ["--ubatch-size", "-ub"],
  threads: ["--threads", "-t"],
  temperature: ["--temp", "--temperature"],
  top_p: ["--top-p"],
  top_k: ["--top-k"],
  min_p: ["--min-p"],
  repeat_penalty: ["--repeat-penalty"],
  presence_penalty: ["--presence-penalty"],
  frequency_penalty: ["--frequency-penalty"],
} satisfies Partial<Record<keyof LocalModelConfig, string[]>>

/** The flags that take no value. Those that map to no key ask for what the engine always does. */
const SWITCHES: [spellings: string[], keys: JsonObject][] = [
  [["--cpu-moe", "-cmoe"], { cpu_experts: true }],
  [["--no-mmproj"], { mmproj: false }],
  [["--jinja", "--no-webui", "--no-context-shift", "--cont-batching", "-cb"], {}],
]

type ReadValue = (value: string) => JsonObject | undefined

const ifOneOf =
  (...values: string[]): ReadValue =>
  (value) =>
    values.includes(value) ? {} : undefined

/** `k`, `v`, `specType` and `draftFile` are not model keys: `keysOfFlags` combines them into keys. */
const VALUE_FLAGS: [spellings: string[], read: ReadValue][] = [
  ...Object.entries(NUMBER_FLAGS).map(([key, spellings]): [string[], ReadValue] => [
    spellings,
    (value) => ({ [key]: Number(value) }),
  ]),
  [["--tensor-split", "-ts"], (value) => ({ gpu_split: value.split(/[,/]+/).map(Number) })],
  [["--cache-type-k", "-ctk"], (k) => ({ k })],
  [["--cache-type-v", "-ctv"], (v) => ({ v })],
  [["--mmproj", "-mm"], (mmproj) => ({ mmproj })],
  [["--spec-type"], (specType) => ({ specType })],
  [["--model-draft", "--spec-draft-model", "-md"], (draftFile) => ({ draftFile })],
  [["--flash-attn", "-fa"], ifOneOf("on", "auto")],
  [["--fit", "-fit"], ifOneOf("on")],
]

function readFlags(flags: readonly string[]): JsonObject | undefined {
  const fields: JsonObject = {}
  for (let at = 0; at < flags.length; at++) {
    const isThis = ([spellings]: [string[], unknown]): boolean => spellings.includes(flags[at] as string)
    const read = VALUE_FLAGS.find(isThis)?.[1]
    const value = read && flags[++at]
    const found = read ? value && read(value) : SWITCHES.find(isThis)?.[1]
    if (!found) return undefined
    Object.assign(fields, found)
  }
  return fields
}

/** The engine takes a file of draft layers, but no separate small model. Prompt-lookup drafting is always on. */
function draftKeys({ specType, draftFile }: JsonObject): JsonObject | undefined {
  if (draftFile) return specType === "draft-mtp" ? { draft: draftFile } : undefined
  if (specType === undefined) return {}
  if (specType === "none") return { draft: false }
  return specType === "draft-mtp" || specType === "ngram-simple" ? { draft: true } : undefined
}

/** The keys that say what these flags do to a model, or `undefined` if a flag or its value has none. */
export function keysOfFlags(flags: readonly string[], model: LocalModelConfig): JsonObject | undefined {
  const fields = readFlags(flags)
  const drafting = fields && draftKeys(fields)
  if (!fields || !drafting) return undefined
  const keys = { ...omit(fields, ["k", "v", "specType", "draftFile"]), ...drafting }
  const { kv_type = "f16" } = model
  const { k = kv_type, v = kv_type } = fields
  if (k !== v) return undefined
  if (k !== kv_type) keys.kv_type = k
  // llama-server divides its window among its slots, while `context` is for one conversation.
  if (typeof keys.context === "number")
    keys.context = Math.floor(keys.context / Number(keys.parallel ?? model.parallel ?? 1))
  return localModelSchema.partial().safeParse(keys).success ? keys : undefined
}

export function changesWindow(flags: readonly string[]): boolean {
  return [...NUMBER_FLAGS.context, ...NUMBER_FLAGS.parallel].some((flag) => flags.includes(flag))
}

/** The flags that make llama-server do what a model's keys say. */
export function flagsOfKeys(model: LocalModelConfig): string[] {
  const { context, parallel = context && 1, kv_type, chat_template, thinking } = model
  const numbers: JsonObject = { ...model, parallel, context: context && context * (parallel ?? 1) }
  const isInline = /\{[{%]/.test(chat_template ?? "")
  const flags = {
    ...Object.fromEntries(Object.entries(NUMBER_FLAGS).map(([key, [flag]]) => [flag, numbers[key]])),
    "--tensor-split": model.gpu_split?.join(),
    "--cache-type-k": kv_type,
    "--cache-type-v": kv_type,
    [isInline ? "--chat-template" : "--chat-template-file"]: chat_template,
    "--chat-template-kwargs":
      thinking === undefined ? undefined : JSON.stringify({ enable_thinking: thinking }),
  }
  const valued = Object.entries(flags).flatMap(([flag, value]) =>
    typeof value === "string" || typeof value === "number" ? [flag, String(value)] : [],
  )
  return model.cpu_experts === true ? [...valued, "--cpu-moe"] : valued
}
