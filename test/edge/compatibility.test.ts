import { once } from "node:events"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parse } from "smol-toml"
import { afterAll, describe, expect, onTestFinished, test } from "vitest"
import { WebSocket, WebSocketServer } from "ws"
import { restoreStorage } from "../compatibility/durable-storage.js"
import { expectKeys, fieldsOf } from "../compatibility/observe.js"
import { sealedBlocks, sealingProvider } from "../compatibility/provider.js"
import { dayOf, RELEASES, redate } from "../compatibility/releases.js"
import { TunnelEnd, textOf } from "../compatibility/tunnel.js"
import { rest, user } from "../support/engine.js"
import { ROOT } from "../support/processes.js"
import { serve } from "../support/server.js"
import { startBareWorker } from "../support/worker.js"
import { KEY, TOKEN } from "./setup.js"

// A test plays the released end of the tunnel from its recorded frames. See test/compatibility/README.md.

const provider = await sealingProvider()
const EXCHANGES = ["streamed", "stored", "failed"]
/** How many bytes of a reply a released machine sends before it needs credit. */
const WINDOW = 256 * 1024

async function startWorker(release, storage = undefined) {
  const DRAGOMAN_CONFIG = release.config("worker", provider.url)
  const variables = { DRAGOMAN_CONFIG, DRAGOMAN_API_KEY: KEY, DRAGOMAN_TUNNEL_TOKEN: TOKEN }
  const { url, stop } = await startBareWorker(variables, { storage })
  afterAll(stop)
  const headers = { authorization: `Bearer ${KEY}` }
  const send = ({ path, body }, signal = undefined) =>
    fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal })
  return { url, send, json: async (path, body = undefined) => (await send({ path, body })).json() }
}

/** Moves every day and every time in milliseconds forward, as if the storage had just been written. */
function asOfNow(objects, recordedAt) {
  const now = Date.now()
  const text = redate(JSON.stringify(objects), dayOf(recordedAt), dayOf(now))
  return JSON.parse(text, (_, value) =>
    typeof value === "number" && value > 1e12 ? value + now - recordedAt : value,
  )
}

/** The kinds of frame in the order that they first appear. Where a body is split is of no importance. */
const typesOf = (frames) => [...new Set(frames.map(({ type }) => type))]

describe.each(RELEASES)("release $name", (release) => {
  const tunnel = release.json("tunnel.json")

  describe("wrote storage, and this Worker", async () => {
    const { recordedAt, deployment, objects, responses, sealed, usage, keys, models } =
      release.json("worker-storage.json")
    const worker = await startWorker(release, await restoreStorage(asOfNow(objects, recordedAt)))

    test("is deployed under the same name, with the same migrations first", () => {
      const { name, migrations } = parse(readFileSync(join(ROOT, "wrangler.toml"), "utf8"))
      expect({ name, migrations: migrations.slice(0, deployment.migrations.length) }).toEqual(deployment)
    })

    test("reports the usage", async () => {
      const rows = (await worker.json("/usage?days=2")).usage.map(({ day, ...row }) => row)
      expect(new Set(rows)).toEqual(new Set(usage))
    })

    test.runIf(keys)("keeps the keys that were added at run time", () => expectKeys(worker.url, keys))

    test("remembers the machine's models, with their aliases and fallbacks", async () => {
      expect((await worker.json("/v1/models")).data).toMatchObject(models)
      const reply = await worker.send({
        path: "/v1/messages",
        body: { model: "claude-any", messages: [user("Hi")] },
      })
      expect([reply.status, reply.headers.get("x-dragoman-backend")]).toEqual([200, "cloud/spare"])
    })

    test("opens the stored responses, and continues them with their seals", async () => {
      for (const response of responses)
        expect(await worker.json(`/v1/responses/${response.id}`)).toMatchObject(response)
      const previous_response_id = responses.at(-1).id
      await worker.json("/v1/responses", { model: "cloud/m", input: "Thanks", previous_response_id })
      expect(sealedBlocks(provider.last.body)).toMatchObject(sealed)
    })
  })

  describe("is on the machine, and this Worker", async () => {
    const worker = await startWorker(release)

    async function connect() {
      const { path, headers } = tunnel.handshake
      const machine = new TunnelEnd(new WebSocket(worker.url + path, { headers }))
      onTestFinished(() => machine.socket.terminate())
      await once(machine.socket, "open")
      machine.send([tunnel.hello])
      expect(await machine.takeUntil("welcome")).toMatchObject([tunnel.welcome])
      return machine
    }

    /** Sends the recorded request, checks what reaches the machine, and answers with the recorded frames. */
    async function relay(machine, { request, toMachine, toWorker }, signal = undefined) {
      const replying = worker.send(request, signal)
      const frames = await machine.takeUntil("open")
      const { stream } = frames.at(-1)
      const open = { ...toMachine.at(-1), stream, requestId: expect.any(String), headers: {} }
      expect(frames).toMatchObject([{ ...toMachine[0], stream }, open])
      machine.send(toWorker, stream)
      return { stream, response: await replying }
    }

    test("answers its heartbeat", async () => {
      const machine = await connect()
      machine.socket.send(tunnel.heartbeat.toWorker)
      expect(await machine.nextHeartbeat()).toBe(tunnel.heartbeat.toMachine)
    })

    test.each(EXCHANGES)("relays its %s reply", async (name) => {
      const { response } = await relay(await connect(), tunnel[name])
      expect({ status: response.status, text: await response.text() }).toEqual(tunnel[name].reply)
    })

    test("keeps the response that it stored, and counts its tokens", async () => {
      const stored = JSON.parse(tunnel.stored.reply.text)
      expect(await worker.json(`/v1/responses/${stored.id}`)).toMatchObject(stored)
      await expect
        .poll(async () => (await worker.json("/usage?days=2")).usage.map((row) => row.output_tokens))
        .toEqual([40])
    })

    test("gives it credit for a long reply, and cancels one whose client has left", async () => {
      const [machine, hangUp] = [await connect(), new AbortController()]
      const { stream, response } = await relay(machine, tunnel.endless, hangUp.signal)
      const reading = rest(response.body.getReader()).catch(() => {})
      machine.send(Array(4).fill({ type: "body", text: "\n".repeat(WINDOW / 4) }), stream)
      expect(await machine.takeUntil("credit")).toMatchObject([
        { ...tunnel.credit, stream, count: expect.any(Number) },
      ])
      hangUp.abort()
      await reading
      expect((await machine.takeUntil("cancel")).at(-1)).toMatchObject({ ...tunnel.cancel, stream })
    })

    test("ends a stream with its error frame when its connection drops", async () => {
      const machine = await connect()
      const { response } = await relay(machine, tunnel.endless)
      machine.socket.terminate()
      expect((await response.text()).trim()).toBe(tunnel.endless.toWorker[0].severed.trim())
    })

    test("sends it nothing more once it is leaving", async () => {
      const machine = await connect()
      machine.send([tunnel.leaving])
      // The answer to a heartbeat shows that the frame before it has arrived.
      machine.socket.send(tunnel.heartbeat.toWorker)
      await machine.nextHeartbeat()
      expect([(await worker.send(tunnel.failed.request)).status, machine.frames]).toEqual([503, []])
    })
  })

  describe("is on the Worker, and this machine", async () => {
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 })
    afterAll(() => server.close())
    await once(server, "listening")
    const connected = new Promise((resolve) =>
      server.on("connection", (socket, request) => resolve([new TunnelEnd(socket), request])),
    )
    const machine = await serve(release.config("machine", provider.url), {
      args: ["--edge", `http://127.0.0.1:${server.address().port}`],
      env: { DRAGOMAN_TUNNEL_TOKEN: TOKEN },
    })
    const [worker, { url: path, headers }] = await connected
    const { toWorker: ping, toMachine: pong } = tunnel.heartbeat
    worker.socket.on("message", (message) => String(message) === ping && worker.socket.send(pong))

    test("dials and announces its models in the same way", async () => {
      expect({ path, headers }).toMatchObject(tunnel.handshake)
      const models = tunnel.hello.models.map((model) => ({
        ...model,
        card: { ...model.card, created: expect.any(Number) },
      }))
      expect(await worker.takeUntil("hello")).toMatchObject([
        { ...tunnel.hello, machine: expect.any(String), models },
      ])
      worker.send([tunnel.welcome])
      await machine.program.until(() => /tunnel to \S+ is up/.test(machine.program.output))
      expect(await worker.nextHeartbeat()).toBe(ping)
    })

    test.each(EXCHANGES)("answers its %s request with the same frames", async (name) => {
      const { toMachine, toWorker } = tunnel[name]
      worker.send(toMachine)
      const frames = await worker.takeUntil("end")
      // Bodies and records hold new ids and times, so the text of the answer stands for them.
      const control = (all) => all.filter(({ type }) => type === "head" || type === "end")
      const answer = (all) => textOf(all, "body").match(/Zürich sunny|Checking\.|weather/g)
      expect([typesOf(frames), answer(frames)]).toEqual([typesOf(toWorker), answer(toWorker)])
      expect(control(frames)).toMatchObject(control(toWorker))
      if (name !== "stored") return
      const [record, recorded] = [frames, toWorker].map((all) => JSON.parse(textOf(all, "record")))
      expect([record.version, fieldsOf(record)]).toEqual([
        recorded.version,
        expect.arrayContaining(fieldsOf(recorded)),
      ])
      expect(frames.find(({ type }) => type === "keep").id).toBe(record.response.id)
    })

    test("waits for credit, goes on when it has some, and ends a stream that is cancelled", async () => {
      const sent = () => textOf(worker.frames, "body").length
      worker.send(tunnel.endless.toMachine)
      await expect.poll(sent).toBeGreaterThanOrEqual(WINDOW)
      await sleep(300)
      const paused = sent()
      expect(paused).toBeLessThanOrEqual(2 * WINDOW)
      worker.send([{ ...tunnel.credit, count: paused }])
      await expect.poll(sent).toBeGreaterThan(paused)
      worker.send([tunnel.cancel])
      expect(typesOf(await worker.takeUntil("end"))).toEqual(["head", "body", "end"])
    })

    test("says that it is leaving when it stops", async () => {
      expect(await machine.program.stop()).toBe(0)
      expect(await worker.takeUntil("leaving")).toMatchObject([tunnel.leaving])
    })
  })
})
