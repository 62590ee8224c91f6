import { anthropic, openai } from "../support/clients.js"
import { serveLibrary } from "../support/library-app.js"
import { providersToml, scriptedProvider } from "../support/provider.js"

const KEYS = {
  me: "",
  other: "",
  rated: "requests_per_minute = 6",
  budgeted: "dollars_per_month = 1",
}

/** The library's app with the model `m`, whose answers cost 70 cents. Each key's secret is its name. */
export async function serveJobs(toml = "") {
  const provider = await scriptedProvider()
  const keys = Object.entries(KEYS).map(
    ([name, more]) => `[[keys]]\nname = "${name}"\nkey_env = "${name}"\n${more}\n`,
  )
  const config = `${toml}\n${providersToml(provider.url)}
    [models.m]\nprovider = "openai-chat"\nprice = { input = 0, output = 100_000 }
    ${keys.join("")}[[keys]]\nname = "boss"\nkey_env = "boss"\nadmin = true`
  const env = Object.fromEntries([...Object.keys(KEYS), "boss"].map((name) => [name, name]))
  const app = await serveLibrary(config, env)
  return {
    ...app,
    provider,
    openai: (apiKey = "me") => openai(app.url, { apiKey }),
    anthropic: (apiKey = "me") => anthropic(app.url, { apiKey }),
  }
}

/** Makes the provider answer nothing. `open` holds the replies whose clients are still there. */
export function holdReplies(provider) {
  const open = new Set()
  provider.reply = (response) => open.add(response.on("close", () => open.delete(response)))
  return open
}
