import { expect, test } from "vitest"
import { parseConfig } from "../../src/config/config.js"
import { announcedRouter } from "../../src/edge/worker/announced-router.js"

// How the Worker's configuration and its machines' models combine. test/edge has them on workerd.

const CLOUD = '[providers.cloud]\npreset = "ollama"\n[models.smart]\nprovider = "cloud"\n'
const offer = (name, more = {}) => ({ name, aliases: [], card: { owner: "local", created: 0 }, ...more })

function routed(toml, models, asked) {
  const router = announcedRouter(parseConfig(toml, "", {}, true), [{ machine: "a", models }])
  const { first } = router.resolve(asked, {})
  return [first, ...(router.directory.models.get(first.model)?.fallbacks ?? [])].map(
    ({ backend }) => backend.name,
  )
}

test.each([
  ["the Worker's own provider model wins", CLOUD, [offer("smart")], "smart", ["cloud/smart"]],
  [
    "a machine's fallbacks hold as far as the Worker has them",
    CLOUD,
    [offer("coder", { fallback: ["own/x", "small", "smart", "cloud/y"] }), offer("small")],
    "coder",
    ["machine/coder", "cloud/smart", "cloud/y"],
  ],
  [
    "the machine's own file serves as the Worker's, and a local model is no fallback there",
    `${CLOUD}fallback = ["coder"]\n[models.coder]\ngguf = "m.gguf"`,
    [offer("coder")],
    "smart",
    ["cloud/smart"],
  ],
  [
    "a default that no machine offers is offline",
    '[server]\ndefault_model = "later"',
    [offer("coder")],
    undefined,
    ["machine/later"],
  ],
  [
    "a default may be an alias",
    '[server]\ndefault_model = "any"',
    [offer("coder", { aliases: ["*"] })],
    undefined,
    ["machine/coder"],
  ],
])("%s", (_, toml, models, asked, expected) => {
  expect(routed(toml, models, asked)).toEqual(expected)
})
