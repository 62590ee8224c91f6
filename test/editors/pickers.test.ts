import { execFileSync } from "node:child_process"
import { appendFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { ASSISTANTS, OTHER_PROVIDER, userOf } from "../clients/assistants.js"
import { CLI, scratchFolder } from "../support/processes.js"
import { serve } from "../support/server.js"
import { MORE_ASSISTANTS } from "./assistants.js"
import { openTerminal } from "./terminal.js"

// `main` cannot see, but hands images to a model that can. `tiny` has no such route.
const server = await serve(`server.small_model = "tiny"
providers.p = { protocol = "openai-chat", base_url = "${OTHER_PROVIDER}/v1" }
models."team/main" = { provider = "p", context = 64000, quirks = { vision = false }, route = { images = "large" } }
models.large = { provider = "p", context = 250000 }
models.tiny = { provider = "p", context = 12000, quirks = { vision = false } }`)

const userWith = (client) => userOf(client, { ...ASSISTANTS, ...MORE_ASSISTANTS }[client])

const NAMES = /team\/main.*large.*tiny/s

/**
 * The clients whose picker is a dialog, which `/model` opens once `ready` is on the screen. `trust` is what
 * the user's files say of a folder that they have worked in, `dialog` is a question to answer first, and
 * `menu` is a row that leads to the picker.
 */
const DIALOGS = {
  claude: {
    trust: (cwd) => [
      ".claude.json",
      JSON.stringify({ hasCompletedOnboarding: true, projects: { [cwd]: { hasTrustDialogAccepted: true } } }),
    ],
    ready: "shift+tab to cycle",
    picker: /Default.*\(currently team\/main\).*team\/main.*64,000.*large.*250,000.*tiny.*12,000/s,
  },
  codex: {
    trust: (cwd) => [".codex/config.toml", `[projects."${cwd}"]\ntrust_level = "trusted"\n`],
    ready: "? for shortcuts",
    picker: NAMES,
  },
  gemini: {
    ready: "Tips for getting started",
    menu: "Manually select a model",
    picker: /1\. team\/main.*2\. large.*3\. tiny/s,
  },
  copilot: { dialog: ["Do you trust", "Enter"], ready: "MCP Servers", picker: NAMES },
  qwen: { ready: "Type your message", picker: /team\/main.*large.*tiny.*text · image.*64,000 tokens/s },
  cline: {
    dialog: ["any other key to close", "Escape"],
    ready: "Auto-approve",
    picker: /large.*team\/main \(current\).*tiny/s,
    // It leaves a daemon behind.
    cleanUp: ["hub", "stop"],
  },
  continue: { ready: "Ask anything", picker: NAMES },
}

test.each(Object.keys(DIALOGS))("/model in %s offers every model", async (client) => {
  const { trust, dialog, ready, menu, picker, cleanUp } = DIALOGS[client]
  const [{ env }, cwd] = [userWith(client), scratchFolder()]
  if (trust) appendFileSync(join(env.HOME, trust(cwd)[0]), trust(cwd)[1])
  if (cleanUp) onTestFinished(() => void execFileSync(client, cleanUp, { env }))
  const terminal = openTerminal([process.execPath, CLI, "launch", client, "--url", server.url], { cwd, env })
  if (dialog) {
    await terminal.shows(dialog[0])
    terminal.press(dialog[1])
    await terminal.hides(dialog[0])
  }
  await terminal.shows(ready)
  terminal.type("/model")
  await terminal.shows(/[>❯›●] *\/model/)
  terminal.press("Enter")
  if (menu) {
    await terminal.shows(menu)
    terminal.press("Enter")
  }
  await terminal.shows(picker)
})

const inOpencode = (id, image, context) => `dragoman/${id}\\n.*?"image": ${image}.*?"context": ${context}`
const OPENCODE = {
  args: ["models", "dragoman", "--verbose"],
  list: new RegExp(
    [
      inOpencode("large", true, 250_000),
      inOpencode("team/main", true, 64_000),
      inOpencode("tiny", false, 12_000),
    ].join(".*"),
    "s",
  ),
}

/** The clients that print their picker's rows. */
const LISTS = {
  opencode: OPENCODE,
  kilo: OPENCODE,
  pi: {
    args: ["--list-models"],
    list: /large +250K.* yes *\n.*team\/main +64K.* yes *\n.*tiny +12K.* no *\n/,
  },
  crush: { args: ["models"], list: /dragoman\/large\ndragoman\/team\/main\ndragoman\/tiny/ },
  aider: { args: ["--no-git", "--list-models", "openai/t"], list: /openai\/team\/main\n.*openai\/tiny\n/s },
}

test.each(Object.keys(LISTS))("%s lists every model", async (client) => {
  const { args, list } = LISTS[client]
  const { output } = await userWith(client).launch(["--url", server.url], args, { cwd: scratchFolder() })
  expect(output).toMatch(list)
})
