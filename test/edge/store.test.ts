import { join } from "node:path"
import { build } from "esbuild"
import { afterAll } from "vitest"
import { describeStore, RETENTION } from "../storage/store-suite.js"
import { ROOT, scratchFolder } from "../support/processes.js"
import { startBareWorker } from "../support/worker.js"

// Bytes cross HTTP as `{base64}`. The Worker gets the source of these two functions.
function encode(value) {
  return JSON.stringify(value, function (key, member) {
    return this[key] instanceof Uint8Array ? { base64: Buffer.from(this[key]).toString("base64") } : member
  })
}
function decode(text) {
  return JSON.parse(text, (_, member) =>
    member?.base64 === undefined ? member : new Uint8Array(Buffer.from(member.base64, "base64")),
  )
}

// A Worker that calls the store's method which its path names.
const CALLER = `
  import { recordsOf } from "./src/edge/worker/records-binding.ts"
  import { durableStore } from "./src/storage/durable/durable-store.ts"
  export * from "./src/edge/worker/index.ts"
  const Buffer = { from: (data, encoding) => encoding ? Uint8Array.fromBase64(data) : { toString: () => data.toBase64() } }
  ${encode}
  ${decode}
  export default {
    async fetch(request, env) {
      const store = durableStore(() => recordsOf(env), ${JSON.stringify(RETENTION)})
      const method = new URL(request.url).pathname.split("/").slice(1).reduce((part, name) => part[name], store)
      try {
        return new Response(encode({ result: await method(...decode(await request.text())) }))
      } catch (error) {
        return Response.json({ error: error.message })
      }
    },
  }`
const script = join(scratchFolder(), "index.js")
await build({
  stdin: { contents: CALLER, resolveDir: ROOT },
  bundle: true,
  format: "esm",
  external: ["cloudflare:workers"],
  outfile: script,
})
const worker = await startBareWorker({}, { script })
afterAll(worker.stop)

const remote = (path) =>
  new Proxy(() => {}, {
    get: (_, name) => remote(`${path}/${String(name)}`),
    async apply(_, __, args) {
      const reply = await fetch(worker.url + path, { method: "POST", body: encode(args) })
      const { result, error } = decode(await reply.text())
      if (error) throw new Error(error)
      return result
    },
  })

describeStore("a store in a Durable Object", remote(""))
