import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { PRESETS } from "../../src/config/presets.js"

/** A request as a provider gets it, and its losses as `action path`. */
export function translate(from, to, body, preset = undefined) {
  const losses = new Losses()
  const request = providerAdapters[from].parseRequest({ body: structuredClone(body) }, losses)
  const call = providerAdapters[to].formatRequest(
    request,
    { model: "m", issuer: preset, quirks: PRESETS[preset]?.quirks },
    losses,
  )
  return {
    body: JSON.parse(JSON.stringify(call.body)),
    lost: losses.list().map(({ action, path }) => `${action} ${path}`),
    losses: losses.list(),
  }
}
