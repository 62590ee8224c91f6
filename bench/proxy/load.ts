import { request } from "undici"
import { type ClientSetup, KEY } from "./proxies.js"
import { answerTo, bodyMaker, DIALECTS, textOf } from "./wire.js"

export interface Workload {
  title: string
  bytes: number
  stream: boolean
  chunks: number
  gapMs: number
  together: number
}

/** Makes one request, checks its reply, and gives its time. */
export type Ask = () => Promise<{ ms: number }>

let asked = 0

export const nextMark = (): string => `mark${asked++}`

/** Makes one request, and fails unless its own answer comes back whole. Gives the times to its first word and its end. */
export function asker(
  url: string,
  { client, model, headers }: ClientSetup,
  workload: Workload,
): () => Promise<{ firstMs: number; ms: number }> {
  const makeBody = bodyMaker(client, model, workload.bytes, workload.stream)
  return async () => {
    const order = { ...workload, mark: nextMark() }
    const body = makeBody(order)
    const began = performance.now()
    const reply = await request(url + DIALECTS[client].path, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${KEY}`, ...headers },
      body,
    })
    let [text, firstMs] = ["", 0]
    for await (const piece of reply.body) {
      text += piece
      if (!firstMs && text.includes(order.mark)) firstMs = performance.now() - began
    }
    const ms = performance.now() - began
    if (reply.statusCode !== 200 || textOf(text) !== answerTo(order))
      throw new Error(`${url} gave a wrong reply (${reply.statusCode}): ${text.slice(0, 500)}`)
    return { firstMs, ms }
  }
}

/** Keeps so many requests going for about this long, and gives each one's time. */
export async function keepAsking(ask: Ask, together: number, ms: number): Promise<number[]> {
  const times: number[] = []
  const until = performance.now() + ms
  await Promise.all(
    Array.from({ length: together }, async () => {
      do times.push((await ask()).ms)
      while (performance.now() < until)
    }),
  )
  return times
}
