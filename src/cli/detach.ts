import { SetupError } from "../config/errors.js"
import { applyFlags, type ServeFlags } from "../config/flags.js"
import { inspectConfig, serverLogPath } from "../server/home.js"
import { addressOf } from "../server/server-record.js"
import { say } from "../server/terminal.js"
import { startBackgroundServer } from "./server/background-server.js"
import { ServerClient } from "./server/server-client.js"

/** `serve --detach`: starts the server in the background, and returns once it answers. */
export async function detach(flags: ServeFlags & { config?: string }): Promise<void> {
  const { config } = await inspectConfig(flags.config)
  const usual = addressOf(config)
  applyFlags(config, { host: flags.host, port: flags.port }, process.env)
  const wanted = addressOf(config)
  // Checked first, so that the running server keeps its log and no model is loaded in vain.
  if (await new ServerClient(wanted, undefined).isUp())
    throw new SetupError(`A server is already running at ${wanted}. To end it: dragoman stop`)
  const ownFlags = process.argv.slice(3).filter((word) => word !== "--detach")
  const server = await startBackgroundServer(ownFlags, serverLogPath())
  await server.detach()
  const elsewhere = wanted === usual && config.server.port !== 0 ? "" : ` --url ${server.url}`
  say(`It runs in the background, and logs to ${serverLogPath()}. To end it: dragoman stop${elsewhere}`)
}
