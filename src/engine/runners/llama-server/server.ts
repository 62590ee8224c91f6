import { fork } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { ProxyError } from "../../../../adapters/internal/errors.js"
import { builtFile } from "../../../built.js"

export interface RunningServer {
  url: string
  key: string
  /** Of the watchdog, whose only child is the server. */
  pid?: number
  readonly alive: boolean
  /** Resolves, with the end of its log, once it has ended for any reason. */
  exited: Promise<string>
  close(): Promise<void>
}

const WATCHDOG = builtFile("watchdog.mjs")
const START_TIMEOUT_MS = 15 * 60_000
const POLL_MS = 50
const LOG_KEPT = 8000

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), "close")
  return port
}

function isHealthy({ url }: RunningServer): Promise<boolean> {
  return fetch(`${url}/health`).then(
    ({ ok }) => ok,
    () => false,
  )
}

/** Starts llama-server on loopback, behind a key that only we know, and waits until it has loaded its model. */
export async function startServer(
  command: readonly string[],
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<RunningServer> {
  const [port, key] = [await freePort(), randomUUID()]
  const watchdog = fork(WATCHDOG, [...command, "--host", "127.0.0.1", "--port", String(port)], {
    // The watchdog keeps our standard error open. Whoever waits for that to close waits for the server's memory too.
    stdio: ["ignore", process.stderr, "pipe", "ipc"],
    execArgv: [],
    env: { ...env, LLAMA_API_KEY: key },
  })
  let log = ""
  watchdog.stderr?.setEncoding("utf8").on("data", (text: string) => {
    log = (log + text).slice(-LOG_KEPT)
  })
  const ended = [once(watchdog, "exit"), watchdog.stderr && once(watchdog.stderr, "close")]
  const server: RunningServer = {
    url: `http://127.0.0.1:${port}`,
    key,
    pid: watchdog.pid,
    get alive() {
      return watchdog.connected
    },
    exited: Promise.all(ended).then(() => log),
    async close() {
      if (watchdog.connected) watchdog.disconnect()
      await server.exited
    },
  }
  const deadline = Date.now() + START_TIMEOUT_MS
  while (server.alive && !signal?.aborted && Date.now() < deadline) {
    if (await isHealthy(server)) return server
    await sleep(POLL_MS)
  }
  await server.close()
  const reason = log.split("\n").find((line) => /error|failed/i.test(line)) ?? "it did not become ready"
  const code = /out of memory|failed to allocate/i.test(log) ? "out_of_memory" : undefined
  throw new ProxyError("internal", `llama-server could not start: ${reason.trim()}`, { code })
}
