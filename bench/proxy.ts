import { availableParallelism, cpus } from "node:os"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { request } from "undici"
import { freePort, type Program } from "../test/support/processes.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { figure, median, printTable, residentMb } from "./figures.js"
import { MEASURED_TURN, measureSpelling, SPELLINGS } from "./proxy/histories.js"
import { INTERFACES } from "./proxy/interfaces.js"
import { asker, keepAsking, type Workload } from "./proxy/load.js"
import { buildIn, type Contender, DRAGOMAN, installedPeers, LIBRARY, PIPE } from "./proxy/proxies.js"
import { type Cost, type Entrant, measure } from "./proxy/sample.js"
import { startUpstream } from "./proxy/upstream.js"
import type { Protocol } from "./proxy/wire.js"

const SHORT = { bytes: 0, stream: true, chunks: 5, gapMs: 0, together: 1 }
const WORKLOADS: Workload[] = [
  { ...SHORT, title: "small request", stream: false },
  { ...SHORT, title: "small request, 32 at once", stream: false, together: 32 },
  { ...SHORT, title: "200 KB agent request", bytes: 200_000 },
  { ...SHORT, title: "2 MB agent request", bytes: 2_000_000 },
  { ...SHORT, title: "500-chunk burst, a chunk", chunks: 500 },
  { ...SHORT, title: "chunks 4 ms apart, a chunk", chunks: 200, gapMs: 4, together: 4 },
]
const DIRECTIONS: Record<Protocol, string> = {
  "openai-chat": "Anthropic to OpenAI",
  anthropic: "OpenAI to Anthropic",
}
const STARTS = 9
const SCALES = [1, 10]
const TURN_SIZES = [4000, 400]

const { values: flags } = parseArgs({
  options: {
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "0.6" },
    part: { type: "string", multiple: true, default: ["peers", "growth", "histories"] },
    build: { type: "string" },
    only: { type: "string", default: "" },
  },
})
const rounds = Number(flags.rounds)
const sampleMs = Number(flags.seconds) * 1000

interface Running {
  proxy: Contender
  program: Program
  id: number
  url: string
  readyMs: number
}

const removeScratch = makeScratch()
const upstream = await startUpstream()
const programs: Program[] = []

async function start(proxy: Contender): Promise<Running> {
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  const began = performance.now()
  const program = proxy.start(port, upstream.url)
  programs.push(program)
  const ready = (): Promise<boolean> =>
    request(url + proxy.health).then(
      ({ statusCode, body }) => body.dump().then(() => statusCode === 200),
      () => false,
    )
  await program.until(ready, 120, 2)
  return { proxy, program, id: program.child.pid ?? 0, url, readyMs: performance.now() - began }
}

function measureWorkload(all: Running[], protocol: Protocol, workload: Workload): Promise<Cost[]> {
  const entrants = all.map(({ proxy, url, id }) => ({
    id,
    ask: asker(url, proxy.setups(upstream.url)[protocol] ?? { client: protocol, model: "" }, workload),
  }))
  const warmUps = workload === WORKLOADS[0] ? 16 : 3
  return measure(entrants, { rounds, sampleMs, warmUps, together: workload.together })
}

async function compare(running: Running[], protocol: Protocol): Promise<void> {
  const all = running.filter(({ proxy }) => proxy.setups(upstream.url)[protocol])
  const [cpuRows, otherRows] = [[] as string[][], [] as string[][]]
  for (const workload of WORKLOADS.filter(({ title }) => title.startsWith(flags.only))) {
    const results = await measureWorkload(all, protocol, workload)
    const units = workload.chunks > SHORT.chunks ? workload.chunks : 1
    const [own = 0, pipe = 0, ...peers] = results.map(({ cpu }) => cpu / units)
    const share = peers.length > 0 ? `${(own / Math.min(...peers)).toFixed(2)}×` : "–"
    cpuRows.push([workload.title, ...[own, pipe, ...peers].map(figure), share])
    if (workload.chunks > SHORT.chunks) continue
    if (workload.together > 1) {
      otherRows.push([
        `requests a second, ${workload.together} at once`,
        ...results.map(({ rate }) => figure(rate)),
      ])
      continue
    }
    const direct = median(
      await keepAsking(asker(upstream.url, { client: protocol, model: "m" }, workload), 1, sampleMs),
    )
    otherRows.push([`ms added to a ${workload.title}`, ...results.map(({ ms }) => figure(ms - direct))])
  }
  const names = all.map(({ proxy }) => proxy.name)
  printTable(`${DIRECTIONS[protocol]}: CPU`, ["µs", ...names, "of the cheapest peer"], cpuRows)
  printTable(`${DIRECTIONS[protocol]}: time`, ["", ...names], otherRows)
}

async function comparePeers(): Promise<void> {
  const otherBuild = flags.build ? [buildIn(flags.build)] : []
  const starts = new Map([DRAGOMAN, PIPE, ...otherBuild].map((proxy) => [proxy, [] as number[]]))
  for (let round = 0; round < STARTS; round++) {
    for (const [proxy, times] of starts) {
      const { program, readyMs } = await start(proxy)
      times.push(readyMs)
      await program.stop()
    }
  }
  const running: Running[] = []
  for (const proxy of [DRAGOMAN, PIPE, ...(flags.build ? otherBuild : installedPeers())])
    running.push(await start(proxy))
  await sleep(2000)
  const idle = running.map(({ id }) => figure(residentMb(id)))
  for (const protocol of ["openai-chat", "anthropic"] as const) await compare(running, protocol)
  printTable(
    "Start-up and memory",
    ["", ...running.map(({ proxy }) => proxy.name)],
    [
      [
        "ms until ready",
        ...running.map(({ proxy, readyMs }) => figure(median(starts.get(proxy) ?? [readyMs]))),
      ],
      ["MB when idle", ...idle],
      ["MB straight after the load", ...running.map(({ id }) => figure(residentMb(id)))],
    ],
  )
  await Promise.all(running.map(({ program }) => program.stop("SIGKILL")))
}

/** Each interface at its usual size and at ten times that, in the server and in the library. */
async function measureGrowth(): Promise<void> {
  const [server, library] = [await start(DRAGOMAN), await start(LIBRARY)]
  const rows: string[][] = []
  for (const { title, serverOnly, prepare } of INTERFACES.filter(({ title }) =>
    title.startsWith(flags.only),
  )) {
    const cells = [title]
    for (const { url, id } of serverOnly ? [server] : [server, library]) {
      const entrants: Entrant[] = []
      for (const scale of SCALES) entrants.push({ id, ask: await prepare(url, scale) })
      const costs = await measure(entrants, { rounds, sampleMs: sampleMs / 2, warmUps: 3, together: 1 })
      const [usual = 0, larger = 0] = costs.map(({ cpu }) => cpu)
      cells.push(figure(usual / 1000), `${(larger / usual).toFixed(1)}×`)
    }
    rows.push(serverOnly ? [...cells, "–", "–"] : cells)
  }
  const head = ["CPU ms", "server", "at ten times the size", "library", "at ten times the size"]
  printTable("Every interface", head, rows)
}

/** A late turn of a history that Dragoman holds, against the same turn with its history sent inline. */
async function measureHistories(): Promise<void> {
  const server = await start(DRAGOMAN)
  const rows: string[][] = []
  for (const spelling of SPELLINGS.filter(({ title }) => title.startsWith(flags.only))) {
    const cells = [spelling.title]
    for (const turnBytes of TURN_SIZES) {
      const [inline = 0, held = 0] = await measureSpelling(server, spelling, { turnBytes, rounds })
      cells.push(figure(inline / 1000), `${(held / inline).toFixed(2)}×`)
    }
    rows.push(cells)
  }
  const head = TURN_SIZES.flatMap((bytes) => [`inline, ${bytes} bytes a turn`, "held"])
  printTable(`Turn ${MEASURED_TURN} of a history`, ["CPU ms", ...head], rows)
}

try {
  console.log(`${cpus()[0]?.model}, ${availableParallelism()} threads, Node ${process.version}`)
  if (flags.part.includes("peers")) await comparePeers()
  if (flags.part.includes("growth")) await measureGrowth()
  if (flags.part.includes("histories")) await measureHistories()
} finally {
  await Promise.all(programs.map((program) => program.stop("SIGKILL")))
  upstream.server.close().closeAllConnections()
  removeScratch()
}
