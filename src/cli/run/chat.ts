import { createInterface } from "node:readline"
import * as z from "zod"
import { tryParse } from "../../../adapters/util/json.js"
import { SetupError } from "../../config/errors.js"
import { notice, printable } from "../../server/terminal.js"
import type { ServerClient } from "../server/server-client.js"

const [DIM, PLAIN] = ["\x1b[2m", "\x1b[22m"]

const replyLine = z.object({
  message: z.object({ content: z.string().default(""), thinking: z.string().default("") }).optional(),
  done_reason: z.string().optional(),
  error: z.string().optional(),
})

/** Removes control characters, so that a model's text cannot control the terminal. A file or a pipe gets them. */
function forTerminal(text: string): string {
  return text.replaceAll("\r", "").replace(/[^\n\t]+/g, printable)
}

/** A conversation with one model. Answers go to standard output as they arrive. */
export class Chat {
  #messages: { role: "user" | "assistant"; content: string }[] = []

  constructor(
    private readonly server: ServerClient,
    private readonly model: string | undefined,
  ) {}

  clear(): void {
    this.#messages = []
  }

  /** A turn that fails or is aborted is left out of the history. */
  async ask(content: string, signal?: AbortSignal): Promise<void> {
    const { stdout, stderr } = process
    const messages = [...this.#messages, { role: "user" as const, content }]
    const input = await this.server.send("/api/chat", { body: { model: this.model, messages }, signal })
    let answer = ""
    let thought = false
    let finish: string | undefined
    try {
      for await (const line of createInterface({ input })) {
        const { message, done_reason, error } = replyLine.safeParse(tryParse(line)).data ?? {}
        if (error) throw new SetupError(printable(error))
        finish ??= done_reason
        if (message?.thinking && stderr.isTTY) {
          stderr.write(DIM + forTerminal(message.thinking) + PLAIN)
          thought = true
        }
        if (!message?.content) continue
        if (thought && !answer) stderr.write("\n\n")
        stdout.write(stdout.isTTY ? forTerminal(message.content) : message.content)
        answer += message.content
      }
    } catch (error) {
      // Any other error is the connection's, and is reported below as an answer that did not end.
      if (error instanceof SetupError) throw error
    } finally {
      if (answer && !answer.endsWith("\n")) stdout.write("\n")
    }
    if (!finish) throw new SetupError("The answer broke off.")
    if (finish === "length") notice("The answer reached the model's limit of tokens.")
    this.#messages = [...messages, { role: "assistant", content: answer }]
  }
}
