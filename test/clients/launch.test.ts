import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { isRunning } from "../support/engine.js"
import { freePort, scratchFolder } from "../support/processes.js"
import { listen } from "../support/provider.js"
import { dragoman, run, serve } from "../support/server.js"

// The clients here are shell scripts. The other files run the real ones.

const MODELS = `[providers.p]\nprotocol = "openai-chat"\nbase_url = "http://127.0.0.1:9/v1"
[models.small]\nprovider = "p"\ncontext = 8192\n[models.large]\nprovider = "p"\ncontext = 100000\n`
const KEYS = '[[keys]]\nname = "me"\nkey_env = "KEY"\n'
const server = await serve(MODELS + KEYS, { env: { KEY: "the-key" } })
const DRAGOMAN_PORT = new URL(server.url).port

function installed(name, script) {
  const folder = scratchFolder()
  writeFileSync(join(folder, name), `#!/bin/sh\n${script}`, { mode: 0o755 })
  return { PATH: `${folder}:/usr/bin:/bin` }
}

async function homeWith(toml) {
  const home = scratchFolder()
  writeFileSync(join(home, "dragoman.toml"), `[server]\nport = ${await freePort()}\n${toml}`)
  return home
}

describe.concurrent("launch", () => {
  test("finds the running server and its key, and passes on arguments, the umask and the exit code", async () => {
    const script = `printf '%s|' "$ANTHROPIC_BASE_URL" "$ANTHROPIC_MODEL" "$ANTHROPIC_AUTH_TOKEN" "$CLAUDE_CODE_MAX_CONTEXT_TOKENS" "$NO_PROXY" "$(umask)" "$1"; shift 2; printf '%s|' "$@"; exit 7`
    const env = { ...installed("claude", script), DRAGOMAN_PORT, KEY: "the-key", NO_PROXY: "corp" }
    const { code, stdout, output } = await run(["launch", "claude", "--", "--model", "a b", "--"], {
      home: server.home,
      env,
    })
    const umask = process.umask().toString(8).padStart(4, "0")
    expect([code, stdout]).toEqual([
      7,
      `${server.url}|small|the-key|8192|corp,127.0.0.1|${umask}|--settings|--model|a b|--|`,
    ])
    expect(output).toContain("small has a window of 8192 tokens, and Claude Code needs")
  })

  test("starts a server for as long as the client runs, and keeps its log off the terminal", async () => {
    const home = await homeWith(MODELS)
    const env = installed("claude", 'echo "ready $ANTHROPIC_BASE_URL/v1 $$"; exec sleep 60')
    const program = dragoman(["launch", "claude", "--model", "large"], { home, env })
    const [, url, client] = await program.until(() => /ready (\S+) (\d+)/.exec(program.output))
    program.child.kill("SIGINT")
    expect((await fetch(`${url}/models/small`)).status).toBe(200)
    await expect
      .poll(() => readFileSync(join(home, "clients/claude.log"), "utf8"))
      .toContain("/v1/models/small")
    expect(await program.stop("SIGTERM")).toBe(143)
    expect([isRunning(Number(client)), program.output]).toEqual([
      false,
      expect.not.stringMatching(/models\/small|window/),
    ])
    await expect(fetch(url)).rejects.toThrow()
  })

  test("shows why a server did not start, and runs no client", async () => {
    const options = { home: await homeWith(""), env: installed("codex", "echo ran") }
    const { code, stdout, output } = await run(["launch", "codex", "--model", "missing.gguf"], options)
    expect([code, stdout, output]).toEqual([1, "", expect.stringContaining("missing.gguf does not exist")])
  })

  test("gives Gemini CLI a copy of the user's settings, and links their GEMINI.md", async () => {
    const [HOME, home] = [scratchFolder(), scratchFolder()]
    const settings =
      '{"ui": {"theme": "//x"}, /* mine */ "security": {"auth": {"selectedType": "oauth-personal"}}}'
    mkdirSync(join(HOME, ".gemini"))
    writeFileSync(join(HOME, ".gemini/settings.json"), settings)
    writeFileSync(join(HOME, ".gemini/GEMINI.md"), "Notes")
    const script = 'cd "$GEMINI_CLI_HOME/.gemini" && cat GEMINI.md settings.json'
    const env = { ...installed("gemini", script), HOME, DRAGOMAN_API_KEY: "the-key" }
    const { stdout } = await run(["launch", "gemini", "--url", `${server.url}/v1/`], { home, env })
    expect([stdout.slice(0, 5), JSON.parse(stdout.slice(5))]).toMatchObject([
      "Notes",
      { ui: { theme: "//x" }, security: { auth: { selectedType: "gemini-api-key" } } },
    ])
    expect(readFileSync(join(HOME, ".gemini/settings.json"), "utf8")).toBe(settings)
    expect(statSync(join(home, "clients/gemini")).mode & 0o77).toBe(0)
  })

  test("prints the running server's settings without its key, or else the configuration's", async () => {
    const env = { DRAGOMAN_PORT, KEY: "the-key" }
    const live = await run(["launch", "claude", "--print", "--model", "large"], { home: server.home, env })
    expect(live.stdout).toMatch(/CONTEXT_TOKENS=100000.*TOKEN="\$DRAGOMAN_API_KEY"/s)
    expect(live.output).not.toContain("the-key")
    const home = await homeWith(MODELS + KEYS)
    const planned = await run(["launch", "cline", "--print"], { home })
    expect(planned.stdout).toContain("API Key: YOUR_KEY\nModel ID: small\nContext Window Size: 8192")
    expect([planned.output.includes("dragoman serve"), existsSync(join(home, "clients"))]).toEqual([
      true,
      false,
    ])
  })

  test.each([
    [["only"], "Model ID: only"],
    [["a", "b"], "Give --model one of: a, b"],
  ])(
    "with a pass-through provider that lists %j, takes the only model or asks for --model",
    async (ids, expected) => {
      const upstream = await listen((_, response) =>
        response.end(JSON.stringify({ data: ids.map((id) => ({ id })) })),
      )
      const { url } = await serve("", { args: ["--upstream", `${upstream}/v1`, "--protocol", "openai-chat"] })
      expect((await run(["launch", "cline", "--print", "--url", url])).output).toContain(expected)
    },
  )

  test.each([
    [["opencode"], "npm install -g opencode-ai"],
    [["zed"], "dragoman launch zed --print"],
    [["codex", "--url", "localhost:3724"], "--url: must start with http://"],
    [["codex", "--model", "nope"], 'model: "nope" is not served here. The models are: small, large'],
    // The configuration's key never goes to an address from the command line.
    [["codex", "--url", server.url], "An API key is required. Put its key in DRAGOMAN_API_KEY."],
  ])("refuses %j", async (args, reason) => {
    const env = { ...installed("codex", "echo ran"), DRAGOMAN_PORT, KEY: "the-key" }
    const { code, stdout, output } = await run(["launch", ...args], { home: server.home, env })
    expect([code, stdout, output]).toEqual([1, "", expect.stringContaining(reason)])
  })
})
