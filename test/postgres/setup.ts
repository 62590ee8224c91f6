import { afterAll } from "vitest"
import { LocalPostgres } from "../support/postgres.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"

export const postgres = await new LocalPostgres().start()
afterAll(() => postgres.stop())

export const provider = await scriptedProvider()

export const BOSS = "boss-secret"
export const STORAGE = '[storage]\nurl_env = "DATABASE_URL"\n'
/** An output token costs ten cents. */
const TOML = `${STORAGE}${providersToml(provider.url)}
[models.m]\nprovider = "openai-chat"\nprice = { input = 0, output = 100_000 }
[[keys]]\nname = "boss"\nkey_env = "BOSS"\nadmin = true
[[keys]]\nname = "limited"\nkey_env = "LIMITED"\nrequests_per_minute = 10_000`

export const bearer = (key) => ({ authorization: `Bearer ${key}` })

export async function startReplica(DATABASE_URL, home = undefined) {
  const server = await serve(TOML, { home, env: { DATABASE_URL, BOSS, LIMITED: "limited-secret" } })
  const admin = async (path, body = undefined) => (await server.json(path, body, bearer(BOSS))).body
  const messages = [{ role: "user", content: "Hi" }]
  return {
    ...server,
    admin,
    addKey: async (name, more = {}) => (await admin("/admin/keys", { name, ...more })).key,
    ask: (key, more = {}) => server.request("/v1/chat/completions", { messages, ...more }, bearer(key)),
    /** For one key, or else for all. */
    async recordedRequests(key = undefined) {
      const rows = (await admin("/usage?days=2")).usage.filter((row) => row.key === (key ?? row.key))
      return rows.reduce((sum, { requests }) => sum + requests, 0)
    },
  }
}
