import { once } from "node:events"
import { expect, test } from "vitest"
import { WebSocket, WebSocketServer } from "ws"
import { KEY, startMachine, TOKEN } from "../../edge/setup.js"
import { user } from "../../support/engine.js"
import { startBareWorker } from "../../support/worker.js"
import { sealingProvider } from "../provider.js"
import { decode } from "../tunnel.js"
import { release, saveJson } from "./save.js"

/** Stands between a machine and its Worker, and notes what each sends. */
async function tapTunnel(workerUrl) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 })
  await once(server, "listening")
  const tap = {
    url: `http://127.0.0.1:${server.address().port}`,
    toWorker: [],
    toMachine: [],
    heartbeat: {},
    server,
  }
  server.on("connection", (machine, { url: path, headers: all }) => {
    const headers = Object.fromEntries(
      Object.entries(all).filter(([name]) => /^(authorization|x-)/.test(name)),
    )
    tap.handshake = { path, headers }
    const worker = new WebSocket(workerUrl + path, { headers })
    const opened = once(worker, "open")
    const pass = (from, to, direction) =>
      from.on("message", async (message, binary) => {
        if (binary) tap[direction].push(...decode(message))
        else tap.heartbeat[direction] = String(message)
        await opened
        to.send(message, { binary })
      })
    pass(machine, worker, "toWorker")
    pass(worker, machine, "toMachine")
  })
  return tap
}

test("the tunnel's frames", async () => {
  const provider = await sealingProvider()
  const DRAGOMAN_CONFIG = release.config("worker", provider.url)
  const worker = await startBareWorker({
    DRAGOMAN_CONFIG,
    DRAGOMAN_API_KEY: KEY,
    DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  })
  const tap = await tapTunnel(worker.url)
  const machine = await startMachine(tap, release.config("machine", provider.url))
  const headers = { authorization: `Bearer ${KEY}` }
  const send = ({ path, body }, signal = undefined) =>
    fetch(worker.url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal })
  const first = (frames, type) => frames.find((frame) => frame.type === type)
  const control = { hello: tap.toWorker.shift(), welcome: tap.toMachine.shift() }

  const messages = [user("Hi")]
  const exchanges = {}
  for (const [name, request] of Object.entries({
    streamed: { path: "/v1/messages", body: { model: "claude-any", messages, stream: true } },
    stored: { path: "/v1/responses", body: { model: "home", input: "Weather in Zürich?" } },
    failed: { path: "/v1/chat/completions", body: { model: "limited", messages } },
  })) {
    const response = await send(request)
    const reply = { status: response.status, text: await response.text() }
    exchanges[name] = { request, reply, toMachine: tap.toMachine.splice(0), toWorker: tap.toWorker.splice(0) }
  }

  const hangUp = new AbortController()
  const request = { path: "/v1/chat/completions", body: { model: "endless", messages, stream: true } }
  const reader = (await send(request, hangUp.signal)).body.getReader()
  while (!first(tap.toMachine, "credit")) await reader.read()
  hangUp.abort()
  await expect.poll(() => first(tap.toWorker, "end"), { timeout: 20_000 }).toBeDefined()
  const endless = { request, toMachine: tap.toMachine.slice(0, 2), toWorker: [first(tap.toWorker, "head")] }

  await expect.poll(() => tap.heartbeat.toMachine, { timeout: 20_000 }).toBeDefined()
  await machine.program.stop()
  for (const type of ["credit", "cancel"]) control[type] = first(tap.toMachine, type)
  control.leaving = first(tap.toWorker, "leaving")
  saveJson("tunnel.json", {
    handshake: tap.handshake,
    heartbeat: tap.heartbeat,
    ...control,
    ...exchanges,
    endless,
  })
  await worker.stop()
  tap.server.close()
})
