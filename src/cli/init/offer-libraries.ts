import { createInterface } from "node:readline"
import { say } from "../../server/terminal.js"
import type { Detected } from "./detect.js"

const COMMAND = "dragoman pull llama-server"

/** What this machine would gain from the libraries that npm does not ship. */
export function gainsFromPull({ hardware, choice, loadable }: Detected): string[] {
  if (!hardware) return []
  // Each model that `init` downloads can see.
  const sees = (choice?.recommended && !choice.found) || loadable.some((model) => model.sees)
  return sees && !hardware.readsImages ? ["read images"] : []
}

/** Anything but a yes is a no, Ctrl-C and Ctrl-D included. */
async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({
    input: process.stdin,
    output: process.stdout,
    prompt: `${question} [y/N] `,
  })
  try {
    terminal.prompt()
    for await (const answer of terminal) return /^y(es)?$/i.test(answer.trim())
    say("")
    return false
  } finally {
    terminal.close()
  }
}

/** Asks on a terminal, and otherwise prints the command. */
export async function offerLibraries(detected: Detected): Promise<void> {
  const gains = gainsFromPull(detected)
  if (gains.length === 0) return
  say(`To ${gains.join(" and to ")}, Dragoman needs more of llama.cpp's libraries: ${COMMAND}`)
  if (process.stdin.isTTY && process.stdout.isTTY && (await confirm("Download them now?")))
    await (await import("../pull-llama-server.js")).pullLlamaServer({})
}
