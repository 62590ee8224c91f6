import { pathToFileURL } from "node:url"
import { expect, test } from "vitest"
import { cachedTools } from "../../src/media/node/cached-tools.js"
import { ConverterPool } from "../../src/media/node/converter-pool.js"
import { pdf, written } from "../support/documents.js"
import { png } from "../support/pictures.js"
import { CLI, familyOf } from "../support/processes.js"

const ENTRY = new URL("converter.mjs", pathToFileURL(CLI))
const poolWith = (bounds) =>
  new ConverterPool(ENTRY, { processes: 1, seconds: 60, megabytes: 1024, ...bounds })
const reading = (file) => ({ type: "read-pdf", data: file.toString("base64") })
const HELLO = reading(pdf([written("Hello")]))
/** 400 kB that inflate to 400 MB. */
const BOMB = reading(pdf([Buffer.alloc(400e6, " ")]))
const { signal } = new AbortController()

test("a PDF that inflates past the memory bound ends only its converter", async () => {
  const pool = poolWith({ megabytes: 250 })
  expect(await pool.run(BOMB, signal)).toEqual({ obstacle: expect.stringContaining("over 250 MB") })
  expect(await pool.run(HELLO, signal)).toEqual({ text: "Hello" })
})

test("a job that takes too long is ended", async () => {
  expect(await poolWith({ seconds: 0.3 }).run(BOMB, signal)).toEqual({
    obstacle: expect.stringContaining("0.3 seconds"),
  })
})

test("jobs wait for a converter, and a client that leaves ends its job at once", async () => {
  const [pool, client, before] = [poolWith({}), new AbortController(), familyOf(process.pid)]
  const started = () => familyOf(process.pid).filter((id) => !before.includes(id))
  const [left, queued] = [pool.run(BOMB, client.signal), pool.run(HELLO, signal)]
  await expect.poll(started).toHaveLength(1)
  const [busy] = started()
  client.abort(new Error("Gone"))
  await expect(left).rejects.toThrow("Gone")
  expect(await queued).toEqual({ text: "Hello" })
  await expect.poll(started).not.toContain(busy)
})

test("an image that claims billions of pixels is not decoded", async () => {
  const data = png(60_000, 60_000, Buffer.alloc(100)).toString("base64")
  expect(await poolWith({}).run({ type: "check-image", data }, signal)).toEqual({
    obstacle: "the image has over 100 million pixels",
  })
})

test("one key's backlog does not stand before another key's job", async () => {
  const tools = cachedTools(poolWith({}))
  const finished = []
  const convert = (owner, at) =>
    tools
      .convert(reading(pdf([written(`Job ${at}`)])), { owner, signal, deadline: Infinity })
      .then(() => finished.push(owner))
  await Promise.all([..."aaaaaab"].map(convert))
  expect(finished.join("")).toBe("aabaaaa")
})

test("a result is kept for its own key, and is given even after the request's deadline", async () => {
  const tools = cachedTools(poolWith({}))
  await tools.convert(HELLO, { owner: "a", signal, deadline: Infinity })
  expect(await tools.convert(HELLO, { owner: "a", signal, deadline: 0 })).toEqual({ text: "Hello" })
  expect(await tools.convert(HELLO, { owner: "b", signal, deadline: 0 })).toEqual({
    obstacle: expect.stringContaining("used up the time"),
  })
})
