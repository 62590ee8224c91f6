import { build } from "esbuild"
import { Miniflare } from "miniflare"
import { afterAll, expect, test } from "vitest"
import { ROOT } from "../support/processes.js"
import { chatAnswer, providersToml, scriptedProvider } from "../support/provider.js"

const provider = await scriptedProvider()
const { outputFiles } = await build({
  stdin: {
    contents: `
      import { createApp } from "./dist/src/library.js"
      export default createApp({ config: ${JSON.stringify(providersToml(provider.url))} })`,
    resolveDir: ROOT,
  },
  bundle: true,
  format: "esm",
  conditions: ["workerd"],
  write: false,
})
const modules = [{ type: "ESModule", path: "index.js", contents: outputFiles[0].text }]
const runtime = new Miniflare({ cf: false, modules, compatibilityDate: "2026-04-01" })
afterAll(() => runtime.dispose())

async function json(path, body = undefined) {
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body) }
  return (await runtime.dispatchFetch(`http://localhost${path}`, request)).json()
}

test("the built library bundles with no module of Node's, and stores responses and usage on workerd", async () => {
  provider.reply = chatAnswer()
  const model = "openai-chat/m"
  const first = await json("/v1/responses", { model, input: "One" })
  await json("/v1/responses", { model, input: "Two", previous_response_id: first.id })
  expect(provider.last.body.messages.map(({ content }) => content)).toEqual(["One", "Hello", "Two"])
  expect((await json("/usage?days=1")).usage).toMatchObject([{ model, requests: 2 }])
})
