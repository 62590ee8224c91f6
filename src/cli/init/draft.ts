import { quoted } from "../../clients/quote.js"
import { nameOfSource } from "../../config/flags.js"
import { downloadBytes } from "../../models/coding-models.js"
import { size } from "../../server/terminal.js"
import type { Detected } from "./detect.js"
import { PROVIDER_MODELS } from "./provider-models.js"

const HEAD = `# Dragoman's configuration. "dragoman doctor" checks it.
# Clients' pickers offer each model that has a table here.`

const SERVER_HINTS = `# port = 3724
# strict = true    # refuse a request that would lose meaning in translation`

const CATCH_ALL = 'aliases = ["*"]    # it answers to any name that nothing else claims'

const OLLAMA = `# Some of Ollama's models run only in Ollama, which must be running for them.
[providers.ollama]
preset = "ollama"`

const PROVIDER_EXAMPLE = `# A provider's models are called NAME/ID.
# [providers.deepseek]
# preset = "deepseek"    # reads its key from DEEPSEEK_API_KEY`

const KEYS = `# Without a key, Dragoman asks for none, and listens on this machine only.
# [[keys]]
# name = "laptop"
# key_env = "LAPTOP_KEY"    # the variable that holds it`

interface ModelEntry {
  name: string
  /** Used if another model has the same `name`, as two quantisations of one repository do. */
  longName: string
  settings: Record<string, string>
  comment?: string
}

/** The default comes first. */
function localModels({ choice, loadable, atOllama }: Detected): ModelEntry[] {
  const { recommended, found } = choice ?? {}
  const entries: ModelEntry[] = []
  if (recommended && !found) {
    const { source } = recommended
    const comment = `Downloaded on first use (${size(downloadBytes(recommended))}). It gets the window that fits.`
    entries.push({ name: "coder", longName: source, settings: { gguf: source }, comment })
  }
  for (const model of loadable.toSorted((a, b) => Number(b === found) - Number(a === found))) {
    const { label, source, fileBytes, place } = model
    const comment = `${size(fileBytes)}, ${place}.`
    entries.push({ name: nameOfSource(label), longName: label, settings: { gguf: source }, comment })
  }
  for (const source of atOllama) {
    const name = nameOfSource(source)
    entries.push({ name, longName: source, settings: { provider: "ollama", model: name } })
  }
  return entries
}

/** Each is named `PROVIDER/ID`. A bare id could match a client's default model, and send its requests off this machine. */
function remoteModels({ providers }: Detected): ModelEntry[] {
  return providers.flatMap(([provider]) =>
    (PROVIDER_MODELS[provider] ?? []).map((model) => ({
      name: `${provider}/${model}`,
      longName: `${provider}:${model}`,
      settings: { provider, model },
    })),
  )
}

function modelTable(name: string, { settings, comment }: ModelEntry): string {
  return [
    ...(comment ? [`# ${comment.replace(/\p{Cc}+/gu, " ")}`] : []),
    `[models.${/^[\w-]+$/.test(name) ? name : quoted(name)}]`,
    ...Object.entries(settings).map(([key, value]) => `${key} = ${quoted(value)}`),
  ].join("\n")
}

function providerTable([name, { base_url, api_key_env }]: Detected["providers"][number]): string {
  const table = [`[providers.${name}]`, `preset = "${name}"`]
  const lines = base_url
    ? table
    : ["Fill in your account's address to use it.", ...table, 'base_url = "https://…"'].map(
        (line) => `# ${line}`,
      )
  return [
    `# Any of its models can be asked for as ${name}/ID. ${api_key_env} must be set wherever Dragoman runs.`,
    ...lines,
  ].join("\n")
}

/** The text of a first configuration, and its models' names, the default first. It never holds a key. */
export function draftConfig(detected: Detected): { text: string; models: string[] } {
  const { choice, providers, atOllama } = detected
  const entries = new Map<string, ModelEntry>()
  for (const entry of [...localModels(detected), ...remoteModels(detected)])
    entries.set(entries.has(entry.name) ? entry.longName : entry.name, entry)
  const models = [...entries.keys()]
  const tables = [...entries].map(([name, entry]) => modelTable(name, entry))
  if (choice?.found ?? choice?.recommended) tables[0] += `\n${CATCH_ALL}`
  const defaultModel = models.slice(0, 1).map((name) => `default_model = ${quoted(name)}`)
  const sections = [
    HEAD,
    ["[server]", ...defaultModel, SERVER_HINTS].join("\n"),
    ...tables,
    ...(atOllama.length > 0 ? [OLLAMA] : []),
    ...(providers.length > 0 ? providers.map(providerTable) : [PROVIDER_EXAMPLE]),
    KEYS,
  ]
  return { text: `${sections.join("\n\n")}\n`, models }
}
