import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { modelsToml, scripted } from "../support/engine.js"
import { TOOLS_TEMPLATE } from "../support/models.js"
import { freePort, scratchFolder } from "../support/processes.js"
import { ASSISTANTS, userOf } from "./assistants.js"

test("Claude Code talks to the embedded engine, and its second turn reuses the first one's prompt", async () => {
  // Each byte is a token of this model, so the prompt is far longer than for a trained one.
  const model = await scripted(["<think>", "Hm.", "</think>", "Hello from the engine"], {
    template: TOOLS_TEMPLATE,
    context: 131_072,
    layers: 1,
    heads: 1,
  })
  const [home, cwd, user] = [scratchFolder(), scratchFolder(), userOf("claude")]
  writeFileSync(
    join(home, "dragoman.toml"),
    `[server]\nport = ${await freePort()}\n${modelsToml({ model }, "context = 131072\nparallel = 1")}`,
  )

  /** Each turn starts a server of its own, so the second finds the first's prompt on the disk. */
  async function turn(...args) {
    const { code, stdout, output } = await user.launch([], [...args, "--output-format", "json"], {
      home,
      cwd,
    })
    expect(code, output).toBe(0)
    const { result, usage } = JSON.parse(stdout)
    expect(result).toBe("Hello from the engine")
    return {
      cached: usage.cache_read_input_tokens,
      prompt: usage.input_tokens + usage.cache_read_input_tokens,
    }
  }

  const first = await turn(...ASSISTANTS.claude.args("Say hello."))
  const second = await turn("--continue", ...ASSISTANTS.claude.args("And again."))
  expect([first.cached, first.prompt > 10_000, second.prompt > first.prompt]).toEqual([0, true, true])
  expect(second.cached / first.prompt).toBeGreaterThanOrEqual(0.95)
  // The first line of Claude Code's system prompt differs in each conversation. It must not cause a cache miss.
  const fresh = await turn(...ASSISTANTS.claude.args("Something else."))
  expect(fresh.cached / first.prompt).toBeGreaterThan(0.5)
})
