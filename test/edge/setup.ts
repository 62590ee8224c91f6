import { afterAll } from "vitest"
import { serve } from "../support/server.js"
import { LocalWorker } from "../support/worker.js"

export const TOKEN = "the-tunnel-token"
/** The API key that the SDKs in support/clients.ts send. */
export const KEY = "dummy"
export const keyTable = (name, more = "") => `[[keys]]\nname = "${name}"\nkey_env = "KEY_${name}"\n${more}\n`

const workers = []
afterAll(() => Promise.all(workers.map((worker) => worker.kill())))

export async function startWorker(variables) {
  const worker = new LocalWorker(variables)
  workers.push(worker)
  const request = (path, body, headers = {}, signal = undefined) =>
    fetch(worker.url + path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${KEY}`, ...headers },
      body: body && JSON.stringify(body),
      signal,
    })
  async function json(...args) {
    const response = await request(...args)
    return { status: response.status, headers: response.headers, body: await response.json() }
  }
  return Object.assign(await worker.start(), { request, json })
}

export const connectionCount = (machine) => machine.program.output.match(/tunnel to \S+ is up/g)?.length ?? 0

export async function startMachine(worker, toml, { home = undefined, env = {} } = {}) {
  const machine = await serve(toml, {
    home,
    args: ["--edge", worker.url],
    env: { DRAGOMAN_TUNNEL_TOKEN: TOKEN, ...env },
  })
  await machine.program.until(() => /tunnel to/.test(machine.program.output))
  return machine
}
