import { expect, test } from "vitest"
import { digest, fileClients, noise } from "../support/files.js"
import { chatAnswer } from "../support/provider.js"
import { BOSS, postgres, provider, startReplica } from "./setup.js"

const DATABASE_URL = await postgres.createDatabase()
const replicas = await Promise.all([startReplica(DATABASE_URL), startReplica(DATABASE_URL)])
const [here, there] = replicas.map(({ url }) => fileClients(url, BOSS))

test.each(["openai", "gemini"])(
  "a file from %s's route at one replica is whole at the other",
  async (vendor) => {
    const content = noise(9_000_000)
    const name = await here.upload[vendor](content)
    expect(digest(await there.download[vendor](name))).toBe(digest(content))
  },
)

test("a model gets a file from another replica, whatever its name holds", async () => {
  provider.reply = chatAnswer()
  await there.ask.chat("m", await here.upload.gemini("The code is 4711.", "a\0'b"))
  expect(provider.last.text).toContain("4711")
})

test("a chunk that reaches both replicas at once is stored once", async () => {
  const send = (url, headers, body) =>
    fetch(url, { method: "POST", body, headers: { "x-goog-api-key": BOSS, ...headers } })
  const started = await send(`${replicas[0].url}/upload/v1beta/files`, {}, "{}")
  const { pathname, search } = new URL(started.headers.get("x-goog-upload-url"))
  const content = noise(1_000_000)
  const chunk = ({ url }, command) =>
    send(url + pathname + search, { "x-goog-upload-command": command, "x-goog-upload-offset": "0" }, content)
  await Promise.all(replicas.map((replica) => chunk(replica, "upload")))
  const { file } = await (await chunk(replicas[1], "finalize")).json()
  expect(digest(await here.download.gemini(file.name))).toBe(digest(content))
})
