import type { ProviderProtocol } from "../../adapters/registry.js"
import { checkConfig, configError } from "./errors.js"
import { PRESETS } from "./presets.js"
import { type CommandModelConfig, commandModelSchema } from "./schema.js"

/** The presets that have the name of their server's program. */
const PROGRAM_PRESETS = ["llama-server", "ollama", "vllm"]

/** The program of a command, without its folder or `.exe`. */
export function programName([program = ""]: readonly string[]): string {
  return program.replace(/^.*[\\/]/, "").replace(/\.exe$/i, "")
}

export function protocolOf({ protocol, preset = "" }: CommandModelConfig): ProviderProtocol {
  return protocol ?? PRESETS[preset]?.protocol ?? "openai-chat"
}

/** Whether a placeholder, such as `{port}`, is in the command or its environment. */
function hasPlaceholder({ command, env = {} }: CommandModelConfig, placeholder: string): boolean {
  return [...command, ...Object.values(env)].some((word) => word.includes(placeholder))
}

/** Checks the table of a model that has a `command`, and fills in what its program's name implies. */
export function checkCommandModel(table: unknown, origin: string, key: string): CommandModelConfig {
  const model = checkConfig(commandModelSchema, table, origin, key)
  const refuse = (field: string, reason: string): never => {
    throw configError(origin, `${key}.${field}`, reason)
  }
  const program = programName(model.command)
  if (PROGRAM_PRESETS.includes(program)) model.preset ??= program
  const preset = model.preset === undefined ? undefined : PRESETS[model.preset]
  if (preset?.api_key_env || preset?.cloud) refuse("preset", "is a hosted service, which no command starts")
  // Ollama has no flag for its port. Its own idle timer is off, since ours decides when the model is unloaded.
  if (program === "ollama")
    model.env = { OLLAMA_HOST: "127.0.0.1:{port}", OLLAMA_KEEP_ALIVE: "-1", ...model.env }
  if (!hasPlaceholder(model, "{port}"))
    refuse("command", "must tell the server its port: write {port} here, or in a variable of env")
  for (const file of ["gguf", "mmproj"] as const) {
    const isUsed = hasPlaceholder(model, `{${file}}`)
    if (isUsed && !model.gguf) refuse("gguf", `is required, since the command has {${file}}`)
    if (model[file] && !isUsed) refuse(file, `is not used: write {${file}} where the command takes that file`)
  }
  return model
}
