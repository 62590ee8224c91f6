import { toFile } from "openai"
import { describe, expect, test } from "vitest"
import { chatLine, endOfMessageBatch, endOfResponse, runBatch } from "../support/batches.js"
import { user } from "../support/engine.js"
import { ANSWER, BACKENDS, serveBackends } from "../support/held.js"

const held = await serveBackends()
const [openai, anthropic] = [held.openai(), held.anthropic()]

describe.each(BACKENDS)("with the model %s", (model) => {
  test("OpenAI's batch gives the model each line, with the file that it names", async () => {
    const note = await openai.files.create({
      file: await toFile(Buffer.from("The code is 4711."), "a.txt"),
      purpose: "user_data",
    })
    const messages = [
      user([
        { type: "file", file: { file_id: note.id } },
        { type: "text", text: "Which code?" },
      ]),
    ]
    const { batch, output } = await runBatch(openai, [chatLine(0, { model, messages })])
    expect(await held.received(model)).toMatch(/4711.*Which code\?/s)
    expect(output).toMatchObject([
      {
        custom_id: "line-0",
        error: null,
        response: { status_code: 200, body: { choices: [{ message: { content: ANSWER } }] } },
      },
    ])
    expect(batch.usage.total_tokens).toBe(output[0].response.body.usage.total_tokens)
  })

  test("Anthropic's batch gives the model each request", async () => {
    const params = { model, max_tokens: 50, system: "Be brief.", messages: [user("Who are you?")] }
    const created = await anthropic.messages.batches.create({ requests: [{ custom_id: "a", params }] })
    const { results } = await endOfMessageBatch(anthropic, created)
    expect(await held.received(model)).toMatch(/Be brief\./)
    expect(await held.received(model)).toMatch(/Who are you\?/)
    expect(results).toMatchObject([
      {
        custom_id: "a",
        result: { type: "succeeded", message: { type: "message", content: [{ text: ANSWER }] } },
      },
    ])
  })

  test("a background response is continued by its id, and joins its conversation", async () => {
    const { id: conversation } = await openai.conversations.create()
    const first = await openai.responses.create({ model, input: "I am Ada.", background: true, conversation })
    expect(first.conversation).toEqual({ id: conversation })
    expect(await endOfResponse(openai, first)).toMatchObject({
      id: first.id,
      status: "completed",
      output_text: ANSWER,
    })
    for (const link of [{ previous_response_id: first.id }, { conversation }]) {
      await endOfResponse(
        openai,
        await openai.responses.create({ model, input: "Who am I?", background: true, ...link }),
      )
      expect(await held.received(model)).toMatch(/I am Ada\..*Noted\..*Who am I\?/s)
    }
  })
})
