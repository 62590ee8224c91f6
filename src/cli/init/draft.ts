import type { Preset } from "../../config/presets.js"
import type { CodingModel } from "../../models/coding-models.js"
import { size } from "../../server/terminal.js"

/** What `init` found on this machine. */
export interface Detected {
  /** The model to serve and what it was chosen for, or else why there is none. */
  local: { model: CodingModel & { context?: number }; machine: string } | { obstacle: string }
  /** The presets whose keys are in the environment. */
  providers: [name: string, preset: Preset][]
}

const SERVER = `# Dragoman's configuration. "dragoman doctor" checks it.

[server]
# port = 3724
# strict = true    # refuse a request that would lose meaning in translation`

const KEYS = `# Without a key, Dragoman asks for none, and listens on this machine only.
# [[keys]]
# name = "laptop"
# key_env = "LAPTOP_KEY"    # the variable that holds it`

function localModel(local: Detected["local"]): string {
  if ("obstacle" in local) return `# There is no local model. ${local.obstacle.replace(/\p{Cc}+/gu, " ")}`
  const { source, fileBytes, context } = local.model
  return `# Chosen for ${local.machine}. It is downloaded on first use (${size(fileBytes)}).
# The first model in this file is the default.
[models.coder]
gguf = "${source}"
${context ? `context = ${context}    # tokens for each conversation` : "# With no context set, it gets the window that fits."}
aliases = ["*"]    # it answers to any name that nothing else claims`
}

function provider([name, { base_url, api_key_env }]: Detected["providers"][number]): string {
  const table = [`[providers.${name}]`, `preset = "${name}"`]
  const lines = base_url
    ? table
    : ["Fill in your account's address to use it.", ...table, 'base_url = "https://…"'].map(
        (line) => `# ${line}`,
      )
  return [
    `# Its models are called ${name}/ID. ${api_key_env} must be set wherever Dragoman runs.`,
    ...lines,
  ].join("\n")
}

function remoteModel(providers: Detected["providers"]): string {
  const [name = "deepseek"] = providers.find(([, { base_url }]) => base_url) ?? []
  const example = providers.length > 0 ? "" : `# [providers.${name}]\n# preset = "${name}"\n`
  return `# To give a provider's model a short name, and to tell clients its window:
${example}# [models.smart]
# provider = "${name}"
# model = "ID"
# context = 128000`
}

/** The text of a first configuration. It names the variables that hold keys, and never a key. */
export function draftConfig({ local, providers }: Detected): string {
  return `${[SERVER, localModel(local), ...providers.map(provider), remoteModel(providers), KEYS].join("\n\n")}\n`
}
