import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { lookup } from "../../../adapters/util/json.js"
import { ASSISTANTS, type Assistant, variablesOf } from "../../clients/assistants.js"
import { type Connection, DUMMY_KEY } from "../../clients/connection.js"
import { connectionGuides } from "../../clients/index.js"
import { shellWord } from "../../clients/quote.js"
import { SetupError } from "../../config/errors.js"
import { isLoopback } from "../../http/origin-policy.js"
import { folders } from "../../server/home.js"
import { printable } from "../../server/terminal.js"
import { isInstalled } from "../installed.js"
import { ServerClient } from "./ask-server.js"
import { findServer, type LaunchFlags } from "./find-server.js"
import { furnishHome } from "./own-home.js"
import { startServer } from "./own-server.js"
import { exitOnSignal, runClient } from "./run-client.js"

/** Time to read a warning, before a client's full-screen display hides it. */
const READING_MS = 3000

interface Client {
  id: string
  assistant: Assistant
  args: string[]
  umask: number
  key?: string
}

/** Standard output is the client's, or holds the printed settings alone. */
function tell(line: string): void {
  console.error(printable(`dragoman: ${line}`))
}

/** Warns of a window that is unknown or too small. Only the second gives `false`. */
function checkWindow({ title, smallestWindow }: Assistant, { model, contextSize }: Connection): boolean {
  if (contextSize === undefined)
    tell(
      `The window of ${model} is not known, so ${title} will guess. Set context in a [models] table for it.`,
    )
  if (contextSize === undefined || contextSize >= smallestWindow) return true
  tell(`${model} has a window of ${contextSize} tokens, and ${title} needs ${smallestWindow} or more.`)
  tell("Raise its context in the configuration, or choose another model.")
  return false
}

/** A company's proxy cannot reach this machine's loopback. */
function bypassProxy(url: string): NodeJS.ProcessEnv {
  const { hostname } = new URL(url)
  const list = [process.env.no_proxy ?? process.env.NO_PROXY, hostname].filter(Boolean).join(",")
  return isLoopback(hostname) && list !== `*,${hostname}` ? { NO_PROXY: list, no_proxy: list } : {}
}

async function print(id: string, flags: LaunchFlags): Promise<void> {
  const found = await findServer(flags)
  const connection = found.running ? await found.server.connect(found.model) : found.expected
  if (!found.running)
    tell(
      `These settings follow the configuration. They work once this runs: ${["dragoman serve", ...found.serveFlags.map(shellWord)].join(" ")}`,
    )
  const assistant = lookup(ASSISTANTS, id)
  if (assistant && found.running) checkWindow(assistant, connection)
  console.log(connectionGuides(connection).find((guide) => guide.id === id)?.text)
}

async function runAgainst(
  connection: Connection,
  { id, assistant, args, umask, key }: Client,
): Promise<void> {
  tell(`${assistant.title} uses ${connection.model} at ${connection.url}`)
  if (!checkWindow(assistant, connection) && process.stderr.isTTY) await sleep(READING_MS)
  const setup = assistant.setup(connection)
  const env = { ...process.env, ...bypassProxy(connection.url), ...variablesOf(setup) }
  env[assistant.keyVariable] = key ?? DUMMY_KEY
  if (setup.home) {
    const place = join(folders.clients(), id)
    await furnishHome(place, setup.home)
    env[setup.home.variable] = place
  }
  process.exitCode = await runClient(id, [...(setup.args ?? []), ...args], { env, umask })
}

/** `umask` is the user's own. */
export async function launch(id: string, args: string[], flags: LaunchFlags, umask: number): Promise<void> {
  if (flags.print) return print(id, flags)
  const assistant = lookup(ASSISTANTS, id)
  if (!assistant)
    throw new SetupError(`An editor cannot be launched. For its settings: dragoman launch ${id} --print`)
  // Asked first, since starting a server may mean a long download.
  if (!(await isInstalled(id)))
    throw new SetupError(
      `There is no "${id}" on the PATH. Install ${assistant.title} with: npm install -g ${assistant.npmPackage}`,
    )
  exitOnSignal()
  const found = await findServer(flags)
  const client = { id, assistant, args, umask, key: found.key }
  if (found.running) return runAgainst(await found.server.connect(found.model), client)
  const log = join(folders.clients(), `${id}.log`)
  const own = await startServer(found.serveFlags, log)
  try {
    tell(`Started a server, which logs to ${log}`)
    await runAgainst(await new ServerClient(own.url, found.key).connect(found.model), client)
  } finally {
    await own.stop()
  }
}
