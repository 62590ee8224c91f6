import { useRef, useState } from "preact/hooks"
import { messageOf } from "../../../../adapters/internal/errors.js"
import { Losses } from "../../../../adapters/internal/losses.js"
import type { Part } from "../../../../adapters/internal/parts.js"
import type { Message } from "../../../../adapters/internal/request.js"
import { Fold } from "../../../../adapters/stream/fold.js"
import { PartialReply } from "../../reply.js"
import { chat, type Question } from "./chat.js"

/** One question and its answer. */
export interface ChatExchange {
  question: string
  state: "running" | "done" | "stopped" | "failed"
  reply: PartialReply
  /** The settings that the chosen protocol could not send. */
  losses: Losses
  requestId?: string
  error?: string
  /** The first choice, as later turns send it back. Without it, the exchange is no part of the history. */
  answer?: Part[]
}

export type ChatSettings = Omit<Question, "messages"> & { system: string }

function textMessage(role: Message["role"], text: string): Message {
  return { role, path: "", parts: [{ type: "text", text }] }
}

function historyOf(exchanges: ChatExchange[]): Message[] {
  return exchanges.flatMap(({ question, answer }): Message[] =>
    answer?.length ? [textMessage("user", question), { role: "assistant", path: "", parts: answer }] : [],
  )
}

/** Only text can be sent back from an answer that was stopped: its thinking has no signature yet. */
function textSoFar({ parts }: PartialReply): Part[] {
  return parts
    .filter(({ type, choice, text }) => type === "text" && choice === 0 && text)
    .map(({ text }) => ({ type: "text", text }))
}

export function useChat() {
  const [exchanges, setExchanges] = useState<ChatExchange[]>([])
  // It is set at once, whereas state would let a second click through before the next render.
  const running = useRef<AbortController | undefined>(undefined)

  /** Does nothing while an answer is running. */
  async function ask(text: string, { system, ...question }: ChatSettings): Promise<ChatExchange | undefined> {
    if (running.current) return undefined
    running.current = new AbortController()
    const { signal } = running.current
    const messages = [
      ...(system ? [textMessage("system", system)] : []),
      ...historyOf(exchanges),
      textMessage("user", text),
    ]
    const exchange: ChatExchange = {
      question: text,
      state: "running",
      reply: new PartialReply(),
      losses: new Losses(),
    }
    const { reply, losses } = exchange
    setExchanges([...exchanges, exchange])

    function update(change: Partial<ChatExchange>): void {
      Object.assign(exchange, change)
      setExchanges((all) => [...all])
    }

    const fold = new Fold()
    try {
      const onRequestId = (requestId?: string): void => update({ requestId })
      for await (const batch of chat({ ...question, messages }, { signal, losses, onRequestId })) {
        for (const chunk of batch) {
          fold.push(chunk)
          reply.push(chunk)
        }
        update({})
      }
      update({ state: "done", answer: fold.result().choices[0]?.parts })
    } catch (error) {
      update(
        signal.aborted
          ? { state: "stopped", answer: textSoFar(reply) }
          : { state: "failed", error: messageOf(error) },
      )
    }
    running.current = undefined
    return exchange
  }

  const stop = (): void => running.current?.abort()
  return {
    exchanges,
    isRunning: exchanges.at(-1)?.state === "running",
    ask,
    stop,
    clear() {
      stop()
      setExchanges([])
    },
  }
}
