import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"
import { PEERS, scratchFolder } from "../support/processes.js"
import { dragoman } from "../support/server.js"

const patch = (path, text) => `*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch\n`

/** The provider in the user's own settings. Nothing listens there. */
export const OTHER_PROVIDER = "http://127.0.0.1:9"

/**
 * How each client is run without a terminal, and its tools for reading and writing a file. `settings` is
 * the file of a user who normally works with another provider.
 */
export const ASSISTANTS = {
  claude: {
    protocol: "anthropic",
    args: (prompt) => ["-p", prompt, "--allowedTools", "Read,Write"],
    env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_TELEMETRY: "1", DISABLE_AUTOUPDATER: "1" },
    settings: [
      ".claude/settings.json",
      JSON.stringify({
        model: "other",
        env: { ANTHROPIC_BASE_URL: OTHER_PROVIDER, ANTHROPIC_AUTH_TOKEN: "other" },
      }),
    ],
    read: (file_path) => ["Read", { file_path }],
    write: (file_path, content) => ["Write", { file_path, content }],
  },
  codex: {
    protocol: "openai-responses",
    args: (prompt) => ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write", prompt],
    settings: [
      ".codex/config.toml",
      `model = "other"\nmodel_provider = "other"\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n[model_providers.other]\nname = "Other"\nbase_url = "${OTHER_PROVIDER}"\n`,
    ],
    read: (path) => ["exec_command", { cmd: `cat ${path}` }],
    write: (path, text) => ["apply_patch", { input: patch(path, text) }],
  },
  gemini: {
    protocol: "gemini",
    args: (prompt) => ["--approval-mode", "auto_edit", "-p", prompt],
    env: { GEMINI_CLI_TRUST_WORKSPACE: "true" },
    settings: [
      ".gemini/settings.json",
      `// A comment\n${JSON.stringify({
        security: { auth: { selectedType: "oauth-personal" } },
        model: { name: "other" },
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
      })}`,
    ],
    read: (file_path) => ["read_file", { file_path }],
    write: (file_path, content) => ["write_file", { file_path, content }],
  },
  opencode: {
    protocol: "openai-chat",
    args: (prompt) => ["run", prompt],
    env: Object.fromEntries(
      ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"].map((name) => [
        `OPENCODE_DISABLE_${name}`,
        "1",
      ]),
    ),
    settings: [
      ".config/opencode/opencode.json",
      JSON.stringify({ $schema: "https://opencode.ai/config.json", model: "other/other" }),
    ],
    read: (filePath) => ["read", { filePath }],
    write: (filePath, content) => ["write", { filePath, content }],
  },
  copilot: {
    protocol: "openai-chat",
    args: (prompt) => ["-p", prompt, "--allow-all-tools"],
    env: { COPILOT_OFFLINE: "true", COPILOT_AUTO_UPDATE: "false" },
    settings: [".copilot/settings.json", JSON.stringify({ model: "gpt-5.4" })],
    read: (path) => ["view", { path }],
    write: (path, file_text) => ["create", { path, file_text }],
  },
}

/** Someone with a home folder, who has installed a client and set it up for another provider. */
export function userOf(
  client,
  { env, programs = ["clients/node_modules/.bin"], settings } = ASSISTANTS[client],
) {
  const [name, content] = settings
  const [HOME, home] = [scratchFolder(), scratchFolder()]
  const settingsPath = join(HOME, name)
  mkdirSync(dirname(settingsPath), { recursive: true })
  writeFileSync(settingsPath, content)
  const PATH = [
    ...programs.map((folder) => join(PEERS, folder)),
    dirname(process.execPath),
    "/usr/bin",
    "/bin",
  ].join(":")
  async function launch(flags, args, options = {}) {
    const program = dragoman(["launch", client, ...flags, "--", ...args], {
      home,
      ...options,
      env: { HOME, PATH, ...env, ...options.env },
    })
    // `launch` forwards SIGTERM, so a test that times out leaves no client running.
    onTestFinished(() => program.stop("SIGTERM"))
    program.child.stdin.end()
    const [stdout, code] = await Promise.all([text(program.child.stdout), program.exited])
    return { code, stdout, output: program.output }
  }
  return { settingsPath, launch, env: { ...env, HOME, PATH, DRAGOMAN_HOME: home } }
}
