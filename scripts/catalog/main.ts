import { writeFileSync } from "node:fs"
import { quirksSchema } from "../../adapters/transform/quirks.js"
import { isBlank, pick } from "../../adapters/util/json.js"
import { type ModelFacts, mergeFacts } from "../../src/catalog/facts.js"
import { undecorated } from "../../src/catalog/relatives.js"
import { quirksOf } from "./families.js"
import { type Entry, readLimits } from "./read-facts.js"
import { downloadSources } from "./sources.js"

// Writes src/catalog/generated.ts. It needs npm, pip, tar and unzip.

/** Each preset's name in pi-ai, and its providers in LiteLLM. */
const SECTIONS: Record<string, [pi: string, lite: RegExp]> = {
  anthropic: ["anthropic", /^anthropic$/],
  openai: ["openai", /^openai$/],
  azure: ["azure", /^azure$/],
  google: ["google", /^gemini$/],
  deepseek: ["deepseek", /^deepseek$/],
  groq: ["groq", /^groq$/],
  mistral: ["mistral", /^mistral$/],
  xai: ["xai", /^xai$/],
  cerebras: ["cerebras", /^cerebras$/],
  together: ["together", /^together_ai$/],
  openrouter: ["openrouter", /^openrouter$/],
  bedrock: ["amazon-bedrock", /^bedrock_converse$/],
  vertex: ["google-vertex", /^vertex_ai(-(language|embedding)-models|-\w+_models)?$/],
}
const MODES = ["chat", "responses", "embedding"]
/** Ids that are prices for a region, a batch or a fine-tune, and models for speech, music and pictures. */
const NOT_SERVED =
  /^(ft:|(eu|us|us-gov|global|global-standard|bedrock)\/)|:batch$|realtime|tts|lyria|transcribe|[^\w.:@/~-]/
/** OpenRouter drops settings that a model does not take, so only the features that it passes on can be refused. */
const PASSED_BY_OPENROUTER = ["prefill", "forced_tools", "auto_cache"]

const sources = downloadSources()

function entriesOf([piName, liteProvider]: [string, RegExp]): Map<string, Entry> {
  const entries = new Map<string, Entry>(sources.pi(piName).map((pi) => [pi.id, { pi }]))
  for (const [key, lite] of Object.entries(sources.lite)) {
    const { litellm_provider: provider = "", mode = "" } = lite
    if (!liteProvider.test(provider) || !MODES.includes(mode)) continue
    const id = key.replace(new RegExp(`^(${provider}|vertex_ai)/`), "")
    entries.set(id, { ...entries.get(id), lite })
  }
  return entries
}

const anthropic = entriesOf(["anthropic", /^anthropic$/])

/** Claude takes the same requests wherever it is hosted, and the sources describe it best at Anthropic. */
function atAnthropic(id: string): Entry | undefined {
  const name = /claude-[\w.-]+/.exec(id)?.[0].replaceAll(".", "-") ?? ""
  return anthropic.get(undecorated(name.replace(/-v\d$/, "")))
}

const openai = entriesOf(["openai", /^openai$/])

function factsOf(section: string, id: string, entry: Entry, entries: Map<string, Entry>): ModelFacts {
  const limits = readLimits(id, entry)
  if (limits.embeds) return limits
  // A dated snapshot has its model's thinking rules, which the sources often give only for the undated name.
  const own = (section === "azure" && openai.get(id)) || entry
  const described = { pi: own.pi ?? entries.get(undecorated(id))?.pi, lite: own.lite }
  const quirks = quirksOf(id, atAnthropic(id) ?? described)
  return mergeFacts(limits, {
    quirks: section === "openrouter" ? pick(quirks, PASSED_BY_OPENROUTER) : quirks,
  })
}

function writeRow(id: string, facts: ModelFacts): string {
  const text = JSON.stringify(facts, (_, value) => (isBlank(value) ? undefined : value)) ?? "{}"
  quirksSchema.parse(JSON.parse(text).quirks ?? {})
  return `${id} ${text}`
}

const sections = Object.entries(SECTIONS).map(([section, names]) => {
  const entries = entriesOf(names)
  const rows = [...entries]
    .filter(([id]) => !NOT_SERVED.test(id))
    .map(([id, entry]) => writeRow(id, factsOf(section, id, entry, entries)))
  console.log(`${section}: ${rows.length} models`)
  return `  ${section}: \`\n${rows.sort().join("\n")}\n\`,\n`
})

writeFileSync(
  "src/catalog/generated.ts",
  `// Written by \`npm run catalog\` on ${new Date().toISOString().slice(0, 10)}. Do not edit it by hand.
// The data is from two projects, each under the MIT licence:
// - pi-ai ${sources.versions.pi} (@earendil-works/pi-ai), copyright Mario Zechner, which draws on models.dev;
// - LiteLLM ${sources.versions.lite} (model_prices_and_context_window.json), copyright Berri AI.

/** For each preset, one line a model: its id, and its \`ModelFacts\` as JSON. Text costs nothing until it is read. */
export const SECTIONS: Record<string, string> = {
${sections.join("")}}
`,
)
