import { getRequestListener } from "@hono/node-server"
import { createApp } from "../../src/library.js"
import { listen } from "./provider.js"

/** The library's app on a real socket. It starts far sooner than the command line. */
export async function serveLibrary(config, env = {}) {
  const log = []
  const app = createApp({ config, env, log: (entry) => log.push(entry) })
  return { log, url: await listen(getRequestListener(app.fetch, { overrideGlobalObjects: false })) }
}
