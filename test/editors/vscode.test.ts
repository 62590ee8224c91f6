import { join } from "node:path"
import { expect, test } from "vitest"
import { joiningTask } from "../clients/joining-task.js"
import { writeTree } from "../support/hub.js"
import { scratchFolder } from "../support/processes.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { run, serve } from "../support/server.js"
import { openVsCode, PATIENCE_MS } from "./vscode.js"

/** VS Code's name for each mode, with its route. */
const MODES = {
  "chat-completions": "/v1/chat/completions",
  responses: "/v1/responses",
  messages: "/v1/messages",
}

const TOOLS = {
  read: (filePath) => ["read_file", { filePath, startLine: 1, endLine: 2 }],
  write: (filePath, newString) => ["replace_string_in_file", { filePath, oldString: "empty", newString }],
}

const provider = await scriptedProvider()
const server = await serve(`server.small_model = "anthropic/small"
models."team/anthropic" = { provider = "anthropic", context = 131072 }
models."team/gemini" = { provider = "gemini", context = 131072 }
${providersToml(provider.url)}`)

const { stdout } = await run(["launch", "vscode", "--print", "--url", server.url])
const printed = JSON.parse(stdout.replace(/^\/\/.*/gm, ""))
const settings = Object.fromEntries(
  [...stdout.matchAll(/^\/\/ "(.*)": "(.*)",$/gm)].map(([, name, value]) => [name, value]),
)

/** The printed group, changed as the manual says. VS Code ignores a small model that is in several groups. */
function groupFor([apiType, route]) {
  const models = printed.models
    .filter(({ id }) => apiType === printed.apiType || id.startsWith("team/"))
    .map((model) => ({
      ...model,
      name: `${model.name} ${apiType}`,
      url: model.url.replace(MODES[printed.apiType], route),
    }))
  return { ...printed, name: apiType, apiType, models }
}

const workspace = scratchFolder()
const chat = await openVsCode(workspace, { settings, groups: Object.entries(MODES).map(groupFor) })

test.each([
  ["chat-completions", "anthropic"],
  ["responses", "gemini"],
  ["messages", "gemini"],
  ["messages", "anthropic"],
])(
  "in %s mode, Copilot Chat reads two files and edits a third, and %s gets its signatures back",
  async (mode, protocol) => {
    const folder = join(workspace, `${mode}-${protocol}`)
    writeTree(folder, { "both.txt": "empty\n" })
    const { expectJoined } = joiningTask(provider, protocol, TOOLS, folder)
    const logged = server.log().length

    await chat.pickModel(`team/${protocol} ${mode}`)
    await chat.ask("Join the files.")
    await chat.answers("All is written.")
    await chat.keepEditsAndStartOver()

    expectJoined()
    const routesOf = (name) =>
      server.log().flatMap(({ model, path }, at) => (at >= logged && model === name ? [path] : []))
    expect(routesOf(`team/${protocol}`)).toEqual(Array(3).fill(MODES[mode]))
    // The conversation's title is the small model's work.
    expect(routesOf("anthropic/small")).not.toEqual([])
  },
  PATIENCE_MS,
)
