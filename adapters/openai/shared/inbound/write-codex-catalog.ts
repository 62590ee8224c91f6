import { COMMON_EFFORTS } from "../../../internal/reasoning.js"
import { ASSUMED_CONTEXT, type Catalog, type ModelCard } from "../../../routes.js"
import type { JsonObject } from "../../../util/json.js"
import { splitWindow } from "../../../util/split-window.js"

/**
 * Codex gives none of its own instructions to a model from a catalogue, so the catalogue must supply some.
 */
const INSTRUCTIONS = `You are a programmer who works in the user's project, through the tools that you are given.

- Read the code that a task touches before you change it, and follow any AGENTS.md that applies to it.
- Edit files with apply_patch. Use the shell to search, read, build and test.
- Do the whole task, in the style of the code around it, and change nothing else.
- Leave the user's own uncommitted changes alone. Commit, push or delete only when asked.
- Check your work by running it where you can.
- End with a short account of what you changed, and of anything that you could not check.`

/** The most tokens of one tool's output that Codex keeps, where the window has room for them. */
const TOOL_OUTPUT = 10_000

function writeEntry(card: ModelCard, priority: number): JsonObject {
  const { name, owner, contextSize = ASSUMED_CONTEXT, capabilities } = card
  return {
    slug: name,
    display_name: name,
    description: `${owner}, through Dragoman`,
    supported_reasoning_levels: COMMON_EFFORTS.map((effort) => ({ effort, description: `${effort} effort` })),
    shell_type: "unified_exec",
    visibility: "list",
    supported_in_api: true,
    priority,
    base_instructions: INSTRUCTIONS,
    support_verbosity: false,
    apply_patch_tool_type: "freeform",
    truncation_policy: { mode: "tokens", limit: Math.min(TOOL_OUTPUT, Math.ceil(contextSize / 8)) },
    context_window: contextSize,
    // Codex does not compact after an overflow error, so it must compact before the window is full.
    auto_compact_token_limit: splitWindow(contextSize).input,
    input_modalities: capabilities?.includes("vision") === false ? ["text"] : ["text", "image"],
    experimental_supported_tools: [],
  }
}

/**
 * Tells Codex each model's context window, and turns on its editing tool. `wanted` may name a model that is
 * not listed.
 */
export async function codexCatalog(catalog: Catalog, wanted: string | undefined): Promise<JsonObject> {
  const listed = (await catalog.list()).filter(({ name }) => name !== wanted)
  // A listing does not read the header of a local model that has never been loaded, so it lacks its window.
  const cards = await Promise.all(
    listed.map((card) => (card.owner === "local" ? catalog.find(card.name).catch(() => card) : card)),
  )
  const others = cards.filter(({ capabilities }) => !capabilities?.includes("embedding"))
  return { models: [...(wanted ? [await catalog.find(wanted)] : []), ...others].map(writeEntry) }
}
