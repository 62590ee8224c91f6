import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { parse as parseToml } from "smol-toml"
import { expect, test } from "vitest"
import { parse as parseYaml } from "yaml"
import { ASSISTANTS } from "../../src/clients/assistants/index.js"
import { EDITORS } from "../../src/clients/editors.js"
import { connectionGuides } from "../../src/clients/index.js"
import { freePort, scratchFolder } from "../support/processes.js"
import { run } from "../support/server.js"

const model = `it's "$(echo x)" \`y\` \\ #: {env:HOME} é\n\u007f- z`
const connection = { url: "http://127.0.0.1:1/a'b", model, contextSize: 40_000, needsKey: true }
const guide = (id, changes = {}) =>
  connectionGuides({ ...connection, ...changes }).find((one) => one.id === id).text
const jsonOf = (id, changes) => JSON.parse(guide(id, changes).replace(/^\/\/.*/gm, ""))

test("editors are offered every model, with its own window, and images unless it cannot see", () => {
  const several = { model: "a", vision: false, others: [{ model: "b", contextSize: 8000 }] }
  expect(jsonOf("vscode", several).models).toMatchObject([
    { id: "a", vision: false, maxInputTokens: 30_000 },
    { id: "b", vision: true, maxInputTokens: 6000 },
  ])
  expect(jsonOf("zed", several).language_models["llama.cpp"].available_models).toMatchObject([
    { name: "a", supports_images: false },
    { name: "b", supports_images: true, max_tokens: 8000 },
  ])
})

test("Claude Code's background work goes to the small model, unless an alias names a tier", () => {
  const tiersWith = (aliases) =>
    ASSISTANTS.claude.setup({ ...connection, model: "main", smallModel: "tiny", aliases }).env
  expect(tiersWith({ "claude-*": "other" })).toMatchObject({
    ANTHROPIC_DEFAULT_HAIKU_MODEL: "tiny",
    ANTHROPIC_DEFAULT_OPUS_MODEL: "main",
  })
  expect(tiersWith({ "claude-haiku-*": "mine", "*opus*": "large" })).toMatchObject({
    ANTHROPIC_DEFAULT_HAIKU_MODEL: "mine",
    ANTHROPIC_DEFAULT_OPUS_MODEL: "large",
  })
})

test("a model's name stays text in TOML, JSON and YAML", () => {
  const overrides = ASSISTANTS.codex.setup(connection).args.filter((arg) => arg !== "-c")
  expect(parseToml(overrides.join("\n"))).toMatchObject({ model })
  const opencode = ASSISTANTS.opencode.setup(connection).env.OPENCODE_CONFIG_CONTENT
  expect([JSON.parse(opencode).model, opencode.includes("{env:")]).toEqual([`dragoman/${model}`, false])
  expect(parseYaml(guide("continue")).models).toMatchObject([
    { model, apiBase: `${connection.url}/v1`, defaultCompletionOptions: { contextLength: 40_000 } },
    { model, provider: "ollama" },
  ])
  expect(jsonOf("vscode").models).toMatchObject([
    { id: model, maxInputTokens: 30_000, maxOutputTokens: 10_000 },
  ])
  expect(jsonOf("zed").language_models["llama.cpp"].available_models).toMatchObject([
    { name: model, max_tokens: 40_000 },
  ])
  expect(jsonOf("llama.vscode")).toMatchObject({
    "llama-vscode.ai_model": model,
    "llama-vscode.api_key": "YOUR_KEY",
  })
  expect(guide("cline").split("\n")).toHaveLength(guide("cline", { model: "m" }).split("\n").length)
})

test("with an unknown window, assistants keep their default, and editors' settings say that it is a guess", () => {
  const guides = connectionGuides({ url: "http://h/", model: "m", needsKey: false })
  for (const { id, text } of guides) {
    expect(text).not.toMatch(/undefined|NaN|null|h\/\//)
    expect([id, text.includes("guess")]).toEqual([id, id in EDITORS])
  }
  expect(guides).toHaveLength(17)
})

test("with no server running, a misspelt model in the configuration gets the nearest name, and no settings", async () => {
  const home = scratchFolder()
  const server = `[server]\nport = ${await freePort()}\nsmall_model = "tiny."`
  writeFileSync(join(home, "dragoman.toml"), `${server}\n[models.tiny]\ngguf = "tiny.gguf"`)
  const { code, output, stdout } = await run(["launch", "opencode", "--print"], { home })
  expect([code, stdout]).toEqual([1, ""])
  expect(output).toMatch(/server\.small_model: "tiny\." is not a model\. Did you mean "?tiny/)
})
