import { expect, test } from "vitest"
import { collect, openai } from "../support/clients.js"
import { user } from "../support/engine.js"
import { chatAnswer } from "../support/provider.js"
import { BOSS, postgres, provider, startReplica } from "./setup.js"

const DATABASE_URL = await postgres.createDatabase()
const replicas = await Promise.all([startReplica(DATABASE_URL), startReplica(DATABASE_URL)])
const [left, right] = replicas.map(({ url }) => openai(url, { apiKey: BOSS }))
provider.reply = chatAnswer()

test("a conversation loses no turn that two replicas add at once", async () => {
  const { id } = await left.conversations.create()
  const ask = (_, at) =>
    (at % 2 ? left : right).responses.create({ model: "m", conversation: id, input: `asked ${at}` })
  await Promise.all(Array.from({ length: 20 }, ask))
  const items = await collect(right.conversations.items.list(id))
  expect([items.length, new Set(items.map(({ content }) => content[0].text)).size]).toEqual([40, 21])
})

test("a conversation loses no item that is added while another replica deletes others", async () => {
  const { id } = await left.conversations.create({ items: Array(10).fill(user("old")) })
  const { data } = await left.conversations.items.list(id)
  await Promise.all(
    data.flatMap((item) => [
      left.conversations.items.delete(item.id, { conversation_id: id }),
      right.conversations.items.create(id, { items: [user("new")] }),
    ]),
  )
  const items = await collect(right.conversations.items.list(id))
  expect(items.map(({ content }) => content[0].text)).toEqual(Array(10).fill("new"))
})

test("a response of several rows is referred to at the other replica, and is listed with its size", async () => {
  const content = "é".repeat(700_000)
  const { id } = await left.responses.create({ model: "m", input: [user(content)], instructions: content })
  const [item] = (await right.responses.inputItems.list(id)).data
  await right.responses.create({ model: "m", input: [{ type: "item_reference", id: item.id }], store: false })
  expect(provider.last.body.messages[0].content === content).toBe(true)
  const first = await replicas[0].admin("/stored?kind=response&limit=1")
  expect(first.data).toMatchObject([{ id, bytes: expect.closeTo(2_800_000, -4) }])
  expect((await replicas[1].admin(`/stored?after=${first.next}`)).data).toHaveLength(20)
})
