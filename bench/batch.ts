import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import Anthropic from "@anthropic-ai/sdk"
import { LocalPostgres } from "../test/support/postgres.js"
import { CLI, Program, scratchFolder } from "../test/support/processes.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { cpuMicroseconds, figure, printTable } from "./figures.js"
import { KEY, providersToml } from "./proxy/proxies.js"
import { startUpstream } from "./proxy/upstream.js"
import { bodyMaker } from "./proxy/wire.js"

// What a line of a batch costs when the provider answers at once, in a small batch and in a large one.

const WARM_UP_LINES = 2000
const SIZES = [100, 2000, 20_000]

const removeScratch = makeScratch()
const upstream = await startUpstream()
const postgres = await new LocalPostgres().start()
const DATABASE_URL = await postgres.createDatabase()
const TOML = `[server]\nlog = "off"\n${providersToml(upstream.url)}\n[models.m]\nprovider = "o"\n`
const STORES = { SQLite: TOML, PostgreSQL: `${TOML}[storage]\nurl_env = "DATABASE_URL"` }
const params = JSON.parse(
  String(bodyMaker("anthropic", "m", 0, false)({ mark: "line", chunks: 5, gapMs: 0 })),
)

/** Resolves to the seconds that it took. */
async function runBatch({ messages: { batches } }: Anthropic, lines: number): Promise<number> {
  const requests = Array.from({ length: lines }, (_, at) => ({ custom_id: `line-${at}`, params }))
  let batch = await batches.create({ requests })
  while (!batch.ended_at) batch = await sleep(200).then(() => batches.retrieve(batch.id))
  if (batch.request_counts.succeeded < lines) throw new Error(JSON.stringify(batch.request_counts))
  return (Date.parse(batch.ended_at) - Date.parse(batch.created_at)) / 1000
}

async function measure(server: Program): Promise<string[][]> {
  const [, baseURL] = await server.until(() => /listening on (\S+)\n/.exec(server.output))
  const client = new Anthropic({ baseURL, apiKey: KEY })
  const cpu = (): number => cpuMicroseconds(server.child.pid as number)
  await runBatch(client, WARM_UP_LINES)
  const rows: string[][] = []
  for (const lines of SIZES) {
    const before = cpu()
    const seconds = await runBatch(client, lines)
    rows.push([String(lines), figure(lines / seconds), figure((cpu() - before) / lines / 1000)])
  }
  return rows
}

try {
  for (const [store, toml] of Object.entries(STORES)) {
    const DRAGOMAN_HOME = scratchFolder()
    writeFileSync(join(DRAGOMAN_HOME, "dragoman.toml"), toml)
    const server = new Program(process.execPath, [CLI, "serve", "--port", "0"], {
      DRAGOMAN_HOME,
      DATABASE_URL,
    })
    const rows = await measure(server).finally(() => server.stop("SIGKILL"))
    printTable(`A batch on ${store}`, ["Lines", "Lines a second", "CPU a line (ms)"], rows)
  }
} finally {
  await postgres.stop()
  upstream.server.close().closeAllConnections()
  removeScratch()
}
