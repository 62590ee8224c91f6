import { getRequestListener } from "@hono/node-server"
import { createApp } from "../../src/library.js"
import { listen } from "./provider.js"

/** A JSON reply, with the losses that its header lists. */
export async function jsonOf(response) {
  const { status, headers } = response
  return {
    status,
    headers,
    losses: JSON.parse(headers.get("x-dragoman-losses") ?? "[]"),
    body: await response.json(),
  }
}

/** The library's app on a real socket. It starts far sooner than the command line. */
export async function serveLibrary(config, env = {}) {
  const log = []
  const app = createApp({ config, env, log: (entry) => log.push(entry) })
  const url = await listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }))
  async function json(path, body = undefined, headers = {}) {
    const response = await fetch(url + path, {
      method: body ? "POST" : "GET",
      headers,
      body: body && JSON.stringify(body),
    })
    return jsonOf(response)
  }
  return { log, url, json }
}
