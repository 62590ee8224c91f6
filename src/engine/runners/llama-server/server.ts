import { fork } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { ProxyError } from "../../../../adapters/internal/errors.js"
import { builtFile } from "../../../built.js"
import type { LoadOptions } from "../../model.js"
import type { ModelInstance } from "../../pool/pooled-model.js"

export interface ServerOptions extends Omit<LoadOptions, "cache"> {
  projector?: string
}

export interface RunningServer extends ModelInstance {
  url: string
  key: string
  pid?: number
}

const WATCHDOG = builtFile("watchdog.mjs")
const START_TIMEOUT_MS = 15 * 60_000
const POLL_MS = 50
const LOG_KEPT = 8000
/** llama-server's own default for `--parallel`. */
const DEFAULT_SLOTS = 4

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), "close")
  return port
}

function argumentsFor({ path, projector, config }: ServerOptions, port: number): string[] {
  const { context, parallel = context && 1 } = config
  const flags = {
    "--model": path,
    "--mmproj": projector,
    // llama-server divides this among its slots, while our `context` is for one conversation.
    "--ctx-size": context && context * (parallel ?? 1),
    "--parallel": parallel,
    "--gpu-layers": config.gpu_layers,
    "--threads": config.threads,
    "--cache-type-k": config.kv_type,
    "--cache-type-v": config.kv_type,
    "--temp": config.temperature,
    "--top-p": config.top_p,
    "--top-k": config.top_k,
    "--min-p": config.min_p,
    "--repeat-penalty": config.repeat_penalty,
    "--presence-penalty": config.presence_penalty,
    "--frequency-penalty": config.frequency_penalty,
  }
  const given = Object.entries(flags).flatMap(([flag, value]) =>
    value === undefined ? [] : [flag, String(value)],
  )
  return [...given, "--jinja", ...(config.server_args ?? []), "--host", "127.0.0.1", "--port", String(port)]
}

/** Starts the user's own llama-server on loopback, behind a key that only we know. */
export async function startServer(options: ServerOptions, signal: AbortSignal): Promise<RunningServer> {
  const [port, key] = [await freePort(), randomUUID()]
  const watchdog = fork(
    WATCHDOG,
    [options.config.server_path ?? "llama-server", ...argumentsFor(options, port)],
    {
      stdio: ["ignore", "ignore", "pipe", "ipc"],
      execArgv: [],
      env: { ...process.env, LLAMA_API_KEY: key },
    },
  )
  let log = ""
  watchdog.stderr?.setEncoding("utf8").on("data", (text: string) => {
    log = (log + text).slice(-LOG_KEPT)
  })
  const exited = Promise.all([once(watchdog, "exit"), watchdog.stderr && once(watchdog.stderr, "close")])
  const server: RunningServer = {
    url: `http://127.0.0.1:${port}`,
    key,
    pid: watchdog.pid,
    info: {
      device: "llama-server",
      sequences: options.config.parallel ?? (options.config.context ? 1 : DEFAULT_SLOTS),
    },
    get alive() {
      return watchdog.connected
    },
    async close() {
      if (watchdog.connected) watchdog.disconnect()
      await exited
    },
  }
  for (
    const deadline = Date.now() + START_TIMEOUT_MS;
    server.alive && !signal.aborted && Date.now() < deadline;
    await sleep(POLL_MS)
  ) {
    if (
      await fetch(`${server.url}/health`).then(
        ({ ok }) => ok,
        () => false,
      )
    )
      return server
  }
  await server.close()
  const reason = log.split("\n").find((line) => /error|failed/i.test(line)) ?? "it did not become ready"
  const code = /out of memory|failed to allocate/i.test(log) ? "out_of_memory" : undefined
  throw new ProxyError("internal", `llama-server could not start with ${options.path}: ${reason.trim()}`, {
    code,
  })
}
