import { buffer } from "node:stream/consumers"
import { SetupError } from "../../config/errors.js"
import { decodeText } from "../../server/home.js"
import { chooseServer, withServer } from "../server/choose-server.js"
import type { ServerFlags } from "../server/find-server.js"
import { Chat } from "./chat.js"
import { chatInTerminal } from "./terminal-chat.js"

export async function run(model: string, words: string[], flags: ServerFlags): Promise<void> {
  const { isTTY } = process.stdin
  const piped = isTTY ? "" : decodeText(await buffer(process.stdin), "standard input")
  const prompt = [piped.trimEnd(), words.join(" ")].filter(Boolean).join("\n\n")
  if (!prompt && !isTTY) throw new SetupError("There is no prompt. Give one after the model, or pipe one in.")
  const choice = await chooseServer({ ...flags, model })
  await withServer(choice, "run", async (server) => {
    const chat = new Chat(server, choice.model)
    if (prompt) return chat.ask(prompt)
    // A wrong name is reported before the user has typed anything.
    await server.loadModel(choice.model)
    await chatInTerminal(chat)
  })
}
