import { PRESETS } from "../../../src/config/presets.js"
import { writeTurn } from "../../clients/provider-turns.js"
import { serveLibrary } from "../library-app.js"
import { scriptedProvider } from "../provider.js"
import { protocolAt } from "./index.js"

export const ANSWER = "The answer."

/** As many answers as a Chat or Gemini request asks for, and one for any other. */
function answer(response, { path, body }) {
  const count = body.n ?? body.generationConfig?.candidateCount ?? 1
  const each = (write) => Array.from({ length: count }, (_, index) => ({ index, ...write }))
  if (path.includes("count_tokens")) return response.end('{"input_tokens":9}')
  if (count === 1) return response.end(writeTurn(protocolAt(path), { text: ANSWER }))
  const choices = each({ message: { content: ANSWER }, finish_reason: "stop" })
  const candidates = each({ content: { parts: [{ text: ANSWER }] }, finishReason: "STOP" })
  response.end(JSON.stringify(body.n ? { choices } : { candidates }))
}

/** A strict provider that answers whatever it does not refuse. */
export async function answeringProvider() {
  const provider = await scriptedProvider()
  return Object.assign(provider, { reply: answer, answer })
}

/** The library's app, with each preset that needs only a key at this provider. `more` is added to every provider's table. */
export function serveVendors({ url }, { toml = "", more = "" } = {}) {
  const tables = Object.entries(PRESETS)
    .filter(([, { cloud }]) => !cloud)
    .map(([name, { protocol }]) => {
      const base = protocol.startsWith("openai") ? `${url}/v1` : url
      return `[providers.${name}]\npreset = "${name}"\nbase_url = "${base}"\napi_key_env = "KEY"\nretries = 0\n${more}\n`
    })
  return serveLibrary(`${toml}\n${tables.join("")}`, { KEY: "dummy-key" })
}
