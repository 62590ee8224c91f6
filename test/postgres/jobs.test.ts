import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, test } from "vitest"
import { SqliteFile } from "../../src/storage/files/sqlite-file.js"
import { Statement } from "../../src/storage/sql/database.js"
import {
  chatLines,
  echo,
  endOfBatch,
  endOfResponse,
  eventsUntil,
  expectEachOnce,
  startBatch,
  until,
} from "../support/batches.js"
import { openai } from "../support/clients.js"
import { query } from "../support/postgres.js"
import { scratchFolder } from "../support/processes.js"
import { heldStream, providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { postgres, STORAGE } from "./setup.js"

const LINES = 1000
const FEW = 30
/** How many lines of a batch are in progress at once. */
const WIDTH = 8
const ASK = { model: "m", input: "Hi", background: true }

/** Spares a test the ten seconds that a lease lasts. */
const AGE_LEASES = "UPDATE dragoman_jobs SET leased_until_ms = leased_until_ms - 10000"

/** A provider of its own, and the way to start servers on one store. They share a SQLite file, or a new database. */
async function deployment(store) {
  const provider = await scriptedProvider()
  const env = store === "PostgreSQL" ? { DATABASE_URL: await postgres.createDatabase() } : {}
  const toml = `${env.DATABASE_URL ? STORAGE : ""}${providersToml(provider.url)}[models.m]\nprovider = "openai-chat"`
  let home
  async function start() {
    const server = await serve(toml, { env, home })
    if (!env.DATABASE_URL) home = server.home
    return { ...server, client: openai(server.url) }
  }
  async function ageLeases() {
    if (env.DATABASE_URL) return query(env.DATABASE_URL, (sql) => sql.unsafe(AGE_LEASES))
    const file = await SqliteFile.open(home)
    await file.run([new Statement(AGE_LEASES)])
    file.close()
  }
  return { provider, start, ageLeases, toml }
}

/** Answers 10 lines, and holds all that comes later. Resolves once a batch is stuck on that. */
async function stallBatch(provider, { client }) {
  const held = []
  provider.reply = (response, sent) =>
    provider.requests.length > 10 ? held.push(() => echo(response, sent)) : echo(response, sent)
  const batch = await startBatch(client, chatLines(FEW))
  await until(() => held.length === WIDTH)
  return { batch, held }
}

test.concurrent.each(["SQLite", "PostgreSQL"])(
  `on %s, each of ${LINES} lines has one result through a kill -9`,
  async (store) => {
    const { provider, start, ageLeases } = await deployment(store)
    const doomed = await start()
    const replica = store === "PostgreSQL" && (await start())
    let killed
    // The kill comes at full speed, with lines being sent, answered and committed.
    provider.reply = (response, sent) => {
      if (provider.requests.length === 400) killed = doomed.program.stop("SIGKILL")
      echo(response, sent)
    }
    const batch = await startBatch(doomed.client, chatLines(LINES))
    await until(() => killed !== undefined)
    await killed
    await ageLeases()
    const { client } = replica || (await start())
    expectEachOnce(await endOfBatch(client, batch), LINES)
    expect(provider.requests.length).toBeLessThanOrEqual(LINES + WIDTH)
  },
)

test.concurrent("a replica that was frozen past its lease adds no second result", async () => {
  const { provider, start, ageLeases } = await deployment("PostgreSQL")
  const frozen = await start()
  const { batch, held } = await stallBatch(provider, frozen)
  frozen.program.child.kill("SIGSTOP")
  await ageLeases()
  const { client } = await start()
  await until(() => held.length === 2 * WIDTH)
  provider.reply = echo
  for (const answer of held) answer()
  frozen.program.child.kill("SIGCONT")
  expectEachOnce(await endOfBatch(client, batch), FEW)
  expect(provider.requests).toHaveLength(FEW + WIDTH)
})

test.concurrent("a background response is followed and cancelled at another replica, and fails if its own is killed", async () => {
  const { provider, start, ageLeases } = await deployment("PostgreSQL")
  heldStream(provider)
  const own = await start()
  const [cancelled, doomed] = [await own.client.responses.create(ASK), await own.client.responses.create(ASK)]
  const { client } = await start()
  for (const { id } of [cancelled, doomed]) {
    const events = await eventsUntil(
      client.responses.retrieve(id, { stream: true }),
      "response.output_text.delta",
    )
    expect(events.at(-1).delta).toBe("Begun")
  }
  expect((await client.responses.cancel(cancelled.id)).status).toBe("cancelled")
  await own.program.stop("SIGKILL")
  await ageLeases()
  expect(await endOfResponse(client, doomed)).toMatchObject({
    status: "failed",
    error: { code: "server_error" },
  })
  expect(provider.requests).toHaveLength(2)
})

test.concurrent("a server that is stopped finishes its lines, so none is sent twice, and a reload disturbs none", async () => {
  const { provider, start } = await deployment("SQLite")
  const first = await start()
  const { batch, held } = await stallBatch(provider, first)
  await first.edit(`${providersToml(provider.url)}[models.m]\nprovider = "openai-chat"\nmodel = "renamed"`)
  held.pop()()
  await until(() => provider.last.body.model === "renamed")
  const stopped = first.program.stop()
  await sleep(500)
  provider.reply = echo
  for (const answer of held) answer()
  await stopped
  // Servers with another file or other flags have other models, and must leave the batch alone.
  const otherFile = join(scratchFolder(), "other.toml")
  writeFileSync(otherFile, providersToml(provider.url).replaceAll("[providers.", "[providers.other-"))
  const upstream = ["--upstream", provider.url, "--protocol", "anthropic"]
  await Promise.all([["--config", otherFile], upstream].map((args) => serve("", { home: first.home, args })))
  await sleep(300)
  expect(provider.requests).toHaveLength(11 + WIDTH)
  expectEachOnce(await endOfBatch((await start()).client, batch), FEW)
  expect(provider.requests).toHaveLength(FEW)
})

test.concurrent("a batch goes on after its server has moved from SQLite to PostgreSQL", async () => {
  const { provider, start, toml } = await deployment("SQLite")
  const first = await start()
  const { batch } = await stallBatch(provider, first)
  await first.program.stop("SIGKILL")
  provider.reply = echo
  const env = { DATABASE_URL: await postgres.createDatabase() }
  const { url } = await serve(STORAGE + toml, { env, home: first.home })
  expectEachOnce(await endOfBatch(openai(url), batch), FEW)
  expect(provider.requests).toHaveLength(FEW + WIDTH)
})

test.concurrent("a line that kills the server three times fails, and the lines beside it do not", async () => {
  const { provider, start, ageLeases } = await deployment("SQLite")
  let starting = start()
  let kills = 0
  provider.reply = async (response, sent) => {
    if (!sent.text.includes("Question 3")) return sleep(200).then(() => echo(response, sent))
    await (await starting).program.stop("SIGKILL")
    await ageLeases()
    starting = start()
    kills++
  }
  const batch = await startBatch((await starting).client, chatLines(12))
  await until(() => kills === 3)
  const { output, errors } = await endOfBatch((await starting).client, batch)
  expect(output).toHaveLength(11)
  expect(errors).toMatchObject([{ custom_id: "line-3", response: { status_code: 500 } }])
})
