import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { lookup } from "../../../adapters/util/json.js"
import { ASSISTANTS, type Assistant, variablesOf } from "../../clients/assistants.js"
import { type Connection, DUMMY_KEY } from "../../clients/connection.js"
import { connectionGuides } from "../../clients/index.js"
import { shellWord } from "../../clients/quote.js"
import { SetupError } from "../../config/errors.js"
import { folders } from "../../server/home.js"
import { printable } from "../../server/terminal.js"
import { isLoopback } from "../../util/loopback.js"
import { isInstalled } from "../installed.js"
import { prepareClientHome } from "./client-home.js"
import { findServer, type LaunchFlags } from "./find-server.js"
import { exitOnSignal, runClient } from "./run-client.js"
import { ServerClient } from "./server-client.js"
import { startTemporaryServer } from "./temporary-server.js"

/** Time to read a warning, before a client's full-screen display hides it. */
const WARNING_PAUSE_MS = 3000

interface Client {
  id: string
  assistant: Assistant
  args: string[]
  umask: number
  key?: string
}

/** Writes to standard error, because standard output is for the client or for the printed settings. */
function notice(line: string): void {
  console.error(printable(`dragoman: ${line}`))
}

/** Warns if the window is unknown or too small. Returns false only if it is too small. */
function checkWindow({ title, minContextSize }: Assistant, { model, contextSize }: Connection): boolean {
  if (contextSize === undefined)
    notice(
      `The window of ${model} is not known, so ${title} will guess. Set context in a [models] table for it.`,
    )
  if (contextSize === undefined || contextSize >= minContextSize) return true
  notice(`${model} has a window of ${contextSize} tokens, and ${title} needs ${minContextSize} or more.`)
  notice("Raise its context in the configuration, or choose another model.")
  return false
}

/** Adds a loopback server to NO_PROXY, because an HTTP proxy cannot reach this machine's loopback. */
function bypassProxy(url: string): NodeJS.ProcessEnv {
  const { hostname } = new URL(url)
  const list = [process.env.no_proxy ?? process.env.NO_PROXY, hostname].filter(Boolean).join(",")
  return isLoopback(hostname) && list !== `*,${hostname}` ? { NO_PROXY: list, no_proxy: list } : {}
}

async function print(id: string, flags: LaunchFlags): Promise<void> {
  const target = await findServer(flags)
  const connection = target.running ? await target.server.connect(target.model) : target.expected
  if (!target.running)
    notice(
      `These settings follow the configuration. They work once this runs: ${["dragoman serve", ...target.serveFlags.map(shellWord)].join(" ")}`,
    )
  const assistant = lookup(ASSISTANTS, id)
  if (assistant && target.running) checkWindow(assistant, connection)
  console.log(connectionGuides(connection).find((guide) => guide.id === id)?.text)
}

async function runAgainst(
  connection: Connection,
  { id, assistant, args, umask, key }: Client,
): Promise<void> {
  notice(`${assistant.title} uses ${connection.model} at ${connection.url}`)
  if (!checkWindow(assistant, connection) && process.stderr.isTTY) await sleep(WARNING_PAUSE_MS)
  const setup = assistant.setup(connection)
  const env = { ...process.env, ...bypassProxy(connection.url), ...variablesOf(setup) }
  env[assistant.keyVariable] = key ?? DUMMY_KEY
  if (setup.home) {
    const homePath = join(folders.clients(), id)
    await prepareClientHome(homePath, setup.home)
    env[setup.home.variable] = homePath
  }
  process.exitCode = await runClient(id, [...(setup.args ?? []), ...args], { env, umask })
}

/** `umask` is the one that the process started with, which the client inherits. */
export async function launch(id: string, args: string[], flags: LaunchFlags, umask: number): Promise<void> {
  if (flags.print) return print(id, flags)
  const assistant = lookup(ASSISTANTS, id)
  if (!assistant)
    throw new SetupError(`An editor cannot be launched. For its settings: dragoman launch ${id} --print`)
  // Checked first, because starting a server may mean a long download.
  if (!(await isInstalled(id)))
    throw new SetupError(
      `There is no "${id}" on the PATH. Install ${assistant.title} with: npm install -g ${assistant.npmPackage}`,
    )
  exitOnSignal()
  const target = await findServer(flags)
  const client = { id, assistant, args, umask, key: target.key }
  if (target.running) return runAgainst(await target.server.connect(target.model), client)
  const log = join(folders.clients(), `${id}.log`)
  const server = await startTemporaryServer(target.serveFlags, log)
  try {
    notice(`Started a server, which logs to ${log}`)
    await runAgainst(await new ServerClient(server.url, target.key).connect(target.model), client)
  } finally {
    await server.stop()
  }
}
