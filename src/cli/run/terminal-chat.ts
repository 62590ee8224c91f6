import { createInterface } from "node:readline"
import { SetupError } from "../../config/errors.js"
import { notice } from "../../server/terminal.js"
import type { Chat } from "./chat.js"

const FENCE = '"""'
const HELP = `/clear starts again, /bye or Ctrl-D ends, and Ctrl-C stops an answer. Put several lines between ${FENCE}.`

/** Reads messages from the terminal until the user leaves. */
export async function chatInTerminal(chat: Chat): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  let answering: AbortController | undefined
  let open = true
  terminal.on("SIGINT", () => (answering ? answering.abort() : terminal.close()))
  terminal.on("close", () => {
    open = false
  })

  async function send(message: string): Promise<void> {
    const turn = new AbortController()
    answering = turn
    await chat.ask(message, turn.signal).catch((error: unknown) => {
      if (!(error instanceof SetupError)) throw error
      if (!turn.signal.aborted) notice(error.message)
    })
    answering = undefined
  }

  function prompt(text: string): void {
    terminal.setPrompt(text)
    if (open) terminal.prompt()
  }

  console.error(HELP)
  prompt(">>> ")
  let lines: string[] = []
  for await (const line of terminal) {
    lines.push(line)
    const typed = lines.join("\n").trim()
    const fenced = typed.startsWith(FENCE)
    if (fenced && !typed.slice(FENCE.length).endsWith(FENCE)) {
      prompt("... ")
      continue
    }
    lines = []
    if (typed === "/bye") break
    if (typed === "/clear") chat.clear()
    else if (typed) await send(fenced ? typed.slice(FENCE.length, -FENCE.length).trim() : typed)
    prompt(">>> ")
  }
  terminal.close()
}
