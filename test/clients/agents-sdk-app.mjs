// An application written for OpenAI: an agent with a shell and an editor, whose history the server holds.
// Usage: agents-sdk-app.mjs PACKAGES_FOLDER CALLING_MODEL ANSWERING_MODEL stream|whole

import { createRequire } from "node:module"
import { join } from "node:path"

const [folder, callingModel, answeringModel, mode] = process.argv.slice(2)
const sdk = createRequire(join(folder, "package.json"))("@openai/agents")
const actions = []

function perform(action, result) {
  actions.push(action)
  agent.model = answeringModel
  return result
}

const shell = {
  run: async ({ commands }) =>
    perform(commands, {
      output: [{ stdout: "tide.txt", stderr: "", outcome: { type: "exit", exitCode: 0 } }],
    }),
}
const edit = async ({ type, path }) => perform([type, path], { status: "completed" })
const editor = { createFile: edit, updateFile: edit, deleteFile: edit }
const agent = new sdk.Agent({
  name: "Helper",
  model: callingModel,
  tools: [sdk.shellTool({ shell }), sdk.applyPatchTool({ editor })],
})
const session = new sdk.OpenAIConversationsSession()

async function ask(input) {
  const result = await sdk.run(agent, input, { session, stream: mode === "stream" })
  await result.completed
  return result.finalOutput
}

const answers = [await ask("I am Ada. List my files."), await ask("What is my name?")]
const items = await session.getItems()
console.log(JSON.stringify({ answers, actions, types: items.map(({ type }) => type) }))
