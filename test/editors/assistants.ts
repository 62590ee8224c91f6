import { ASSISTANTS, OTHER_PROVIDER } from "../clients/assistants.js"

// Qwen Code needs a newer Node than Dragoman does.
const programs = ["more-clients/node_modules/.bin", "node/bin"]

/** The assistants that `test:clients` leaves out, described as it describes its own. */
export const MORE_ASSISTANTS = {
  qwen: {
    programs,
    args: (prompt) => ["--approval-mode", "auto-edit", "-p", prompt],
    settings: [
      ".qwen/settings.json",
      JSON.stringify({
        security: { auth: { selectedType: "qwen-oauth" } },
        model: { name: "other" },
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
      }),
    ],
    read: ASSISTANTS.gemini.read,
    write: ASSISTANTS.gemini.write,
  },
  pi: {
    programs,
    args: (prompt) => ["-p", prompt],
    env: { PI_OFFLINE: "1" },
    settings: [
      ".pi/agent/settings.json",
      JSON.stringify({ defaultProvider: "openai", defaultModel: "other" }),
    ],
    read: (path) => ["read", { path }],
    write: (path, content) => ["write", { path, content }],
  },
  crush: {
    programs: ["crush/bin"],
    args: (prompt) => ["run", prompt],
    env: { CRUSH_DISABLE_METRICS: "1", CRUSH_DISABLE_PROVIDER_AUTO_UPDATE: "1" },
    settings: [
      ".config/crush/crush.json",
      JSON.stringify({
        providers: { other: { type: "openai-compat", base_url: OTHER_PROVIDER, models: [{ id: "other" }] } },
        models: { large: { provider: "other", model: "other" } },
      }),
    ],
    read: (file_path) => ["view", { file_path }],
    write: (file_path, content) => ["write", { file_path, content }],
  },
  cline: {
    programs,
    args: (prompt) => ["--act", "--auto-approve", "true", prompt],
    env: { CLINE_NO_AUTO_UPDATE: "1" },
    settings: [
      ".cline/data/settings/providers.json",
      JSON.stringify({ version: 1, lastUsedProvider: "anthropic", providers: {} }),
    ],
    read: (path) => ["read_files", { files: [{ path }] }],
    write: (path, new_text) => ["editor", { path, new_text }],
  },
  kilo: {
    ...ASSISTANTS.opencode,
    programs,
    args: (prompt) => ["run", "--auto", prompt],
    env: Object.fromEntries(
      Object.keys(ASSISTANTS.opencode.env).map((name) => [name.replace("OPENCODE", "KILO"), "1"]),
    ),
    settings: [
      ".config/kilo/kilo.json",
      // Kilo itself adds this permission to a file that has none.
      JSON.stringify({
        $schema: "https://app.kilo.ai/config.json",
        model: "other/other",
        permission: { bash: "allow" },
      }),
    ],
  },
  continue: {
    programs,
    args: (prompt) => ["--auto", "-p", prompt],
    env: { CONTINUE_METRICS_ENABLED: "0" },
    settings: [
      ".continue/config.yaml",
      `name: Mine\nversion: 1.0.0\nmodels:\n  - { name: other, provider: openai, model: other, apiBase: "${OTHER_PROVIDER}" }\n`,
    ],
    read: (filepath) => ["Read", { filepath }],
    write: (filepath, content) => ["Write", { filepath, content }],
  },
  // aider calls no tools. It sends the files, and finds their new text in the answer.
  aider: {
    programs: ["aider/bin"],
    args: (prompt) => ["--no-git", "--yes-always", "--message", prompt],
    env: {
      ...{ AIDER_ANALYTICS: "false", AIDER_CHECK_UPDATE: "false", AIDER_SHOW_RELEASE_NOTES: "false" },
      LITELLM_LOCAL_MODEL_COST_MAP: "True",
    },
    settings: [".aider.conf.yml", `model: openai/other\nopenai-api-base: ${OTHER_PROVIDER}\n`],
  },
}
