import { execSync } from "node:child_process"
import { join } from "node:path"
import { chromium } from "playwright-core"
import { afterAll } from "vitest"
import { writeTree } from "../support/hub.js"
import { freePort, PEERS, Program, scratchFolder } from "../support/processes.js"

const QUIET = {
  "telemetry.telemetryLevel": "off",
  "workbench.startupEditor": "none",
  "workbench.reduceMotion": "on",
  "editor.cursorBlinking": "solid",
  "git.enabled": false,
  "chat.disableAIFeatures": false,
}

/** VS Code takes minutes to start on a busy machine. */
export const PATIENCE_MS = 600_000

/** Opens a folder in VS Code, with these user settings and groups of models, until the file's tests end. */
export async function openVsCode(folder, { settings, groups }) {
  const [data, port] = [scratchFolder(), await freePort()]
  writeTree(join(data, "User"), {
    "settings.json": JSON.stringify({ ...QUIET, ...settings }),
    "chatLanguageModels.json": JSON.stringify(groups),
  })
  const server = new Program(
    join(PEERS, "node/bin/node"),
    [
      join(PEERS, "code-server/node_modules/code-server/out/node/entry.js"),
      ...["--auth", "none", "--bind-addr", `127.0.0.1:${port}`, "--user-data-dir", data],
      ...["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"],
    ],
    { PATH: "/usr/bin:/bin" },
  )
  afterAll(() => server.stop())
  await server.answering(`http://127.0.0.1:${port}/healthz`)
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-background-networking"],
    env: { HOME: scratchFolder(), PATH: "/usr/bin:/bin" },
  })
  afterAll(() => browser.close())
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, reducedMotion: "reduce" })
  page.setDefaultTimeout(PATIENCE_MS)
  await page.goto(`http://127.0.0.1:${port}/?folder=${encodeURIComponent(folder)}`)
  await manageModels(page, groups[0].models[0].name)
  return copilotChat(page)
}

/** Opens the list of models, as the printed instructions say. That makes Copilot Chat read its groups. */
async function manageModels(page, awaited) {
  // The status bar counts problems once the workbench has started.
  await page.locator('[id="status.problems"]').waitFor()
  await page.getByRole("button", { name: /^Models, / }).waitFor()
  await page.keyboard.press("F1")
  await page.keyboard.type("Manage Language Models")
  await page.getByRole("option", { name: /^Chat: Manage Language Models/ }).click()
  const dialog = page.locator(".monaco-modal-editor-block")
  await dialog.getByText(awaited).first().waitFor()
  await dialog.getByRole("button", { name: /Close/ }).last().click()
}

function copilotChat(page) {
  const button = (name) => page.getByRole("button", { name })
  const answers = page.locator(".interactive-response")
  return {
    async pickModel(name) {
      await button(/^Models, /).click()
      await page.getByRole("combobox", { name: "Search models" }).fill(name)
      await page.getByRole("option", { name }).first().waitFor()
      await page.keyboard.press("Enter")
      await button(`Models, ${name}`).waitFor()
    },
    async ask(prompt) {
      await page.locator(".interactive-input-editor").click()
      await page.keyboard.insertText(prompt)
      await button(/^Send/).first().click()
    },
    answers: (text) => answers.getByText(text).first().waitFor(),
    async keepEditsAndStartOver() {
      await button(/^Keep/).first().click()
      await button("New Chat (Ctrl+N)").click()
      await answers.first().waitFor({ state: "hidden" })
    },
  }
}
