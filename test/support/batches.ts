import { toFile } from "openai"
import { expect, vi } from "vitest"
import { chatAnswer } from "./provider.js"

/** Unlike `expect.poll`, this also works in tests that run side by side. */
export const until = (isSo) => vi.waitUntil(isSo, { interval: 25, timeout: 90_000 })

export const range = (count) => Array.from({ length: count }, (_, at) => at)

/** The line `line-N` asks "Question N". */
export function chatLine(at, body = {}) {
  const messages = [{ role: "user", content: `Question ${at}` }]
  return {
    custom_id: `line-${at}`,
    method: "POST",
    url: "/v1/chat/completions",
    body: { model: "m", messages, ...body },
  }
}

export const chatLines = (count, body = {}) => range(count).map((at) => chatLine(at, body))
export const jsonl = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("")

/** A Chat provider's reply that repeats the question. */
export function echo(response, { body }) {
  response.end(chatAnswer(`Re: ${body.messages.at(-1).content}`))
}

/** Uploads lines, or a file's own bytes, and starts a batch with OpenAI's SDK. */
export async function startBatch(client, lines, more = {}) {
  const content = Buffer.from(Array.isArray(lines) ? jsonl(lines) : lines)
  const file = await client.files.create({ file: await toFile(content, "batch.jsonl"), purpose: "batch" })
  const endpoint = lines[0]?.url ?? "/v1/chat/completions"
  return client.batches.create({ input_file_id: file.id, endpoint, completion_window: "24h", ...more })
}

async function linesOf(client, fileId) {
  const text = fileId ? await (await client.files.content(fileId)).text() : ""
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line))
}

/** Waits for an OpenAI batch to end, and gives it with the lines of its two files. */
export async function endOfBatch(client, { id }) {
  await until(async () =>
    /^(completed|failed|expired|cancelled)$/.test((await client.batches.retrieve(id)).status),
  )
  const batch = await client.batches.retrieve(id)
  const [output, errors] = await Promise.all(
    [batch.output_file_id, batch.error_file_id].map((file) => linesOf(client, file)),
  )
  return { batch, output, errors }
}

export const runBatch = async (client, lines, more = {}) =>
  endOfBatch(client, await startBatch(client, lines, more))

export const completedCount = async (client, { id }) =>
  (await client.batches.retrieve(id)).request_counts.completed

/** The same for Anthropic's. Its results are sorted by `custom_id`. */
export async function endOfMessageBatch(client, { id }) {
  const { batches } = client.messages
  await until(async () => (await batches.retrieve(id)).processing_status === "ended")
  const results = []
  for await (const result of await batches.results(id)) results.push(result)
  results.sort((a, b) => a.custom_id.localeCompare(b.custom_id))
  return { batch: await batches.retrieve(id), results }
}

/** Checks that each of `chatLines(count)` has one result, which is the `echo` of its own question. */
export function expectEachOnce({ batch, output, errors }, count) {
  const answers = output.map(
    ({ custom_id, response }) => `${custom_id} ${response.body.choices[0].message.content}`,
  )
  expect(errors).toEqual([])
  expect(answers.sort()).toEqual(
    range(count)
      .map((at) => `line-${at} Re: Question ${at}`)
      .sort(),
  )
  expect(batch.request_counts).toEqual({ total: count, completed: count, failed: 0 })
}

/** Waits for a background response to end. */
export async function endOfResponse(client, { id }) {
  await until(async () => !/queued|in_progress/.test((await client.responses.retrieve(id)).status))
  return client.responses.retrieve(id)
}

/** A stream's events, up to and with the first of this type. The client then hangs up. */
export async function eventsUntil(stream, type = undefined) {
  const events = []
  for await (const event of await stream) {
    events.push(event)
    if (event.type === type) break
  }
  return events
}
