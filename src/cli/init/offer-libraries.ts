import { createInterface } from "node:readline"
import { backendToPull, chooseBuild } from "../../models/llama-server/builds.js"
import { pulledFolder } from "../../models/llama-server/installed.js"
import { filesIn } from "../../models/llama-server/library-files.js"
import { detectSystem } from "../../models/llama-server/system.js"
import { say } from "../../server/terminal.js"
import { backendName, pullCommand } from "../describe-engine.js"
import type { Detected } from "./detect.js"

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

/** Offers the libraries that npm does not ship, if the machine would gain from them. It asks only in a terminal. */
export async function offerLibraries({ hardware, choice, loadable }: Detected): Promise<void> {
  if (!hardware) return
  const system = await detectSystem()
  const backend = backendToPull(system, filesIn(pulledFolder()), hardware.gpu)
  // Every model that `init` downloads reads images.
  const sees = (choice?.recommended && !choice.found) || loadable.some((model) => model.sees)
  const gains = [
    ...(sees && !hardware.readsImages ? ["read images"] : []),
    ...(backend ? [`run this GPU on ${backendName(backend)}`] : []),
  ]
  if (gains.length === 0) return
  say(`To ${gains.join(" and to ")}, Dragoman needs more of llama.cpp's libraries: ${pullCommand(system)}`)
  const build = chooseBuild(system).refusal !== undefined
  const question = `${build ? "Compile" : "Download"} them now?`
  if (process.stdin.isTTY && process.stdout.isTTY && (await confirm(question)))
    await (await import("../pull-llama-server.js")).pullLlamaServer({ build })
  if (backend && !hardware.gpu?.memory)
    say("The default model was chosen without that GPU. With the libraries, run init again with --force.")
}
