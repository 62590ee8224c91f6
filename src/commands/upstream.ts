import { protocolOf } from "../config/command.js"
import type { Config } from "../config/config.js"
import { resolveProvider } from "../config/provider.js"
import type { CommandModelConfig } from "../config/schema.js"
import { ProviderBackend } from "../providers/backend.js"
import type { Provider } from "../providers/provider.js"
import { providerFor } from "../providers/registry.js"
import { RemoteModel } from "../providers/remote-model.js"
import type { Transport } from "../providers/transport.js"
import { servedName } from "./command-line.js"
import type { CommandModel } from "./command-model.js"
import { isolationOf } from "./isolation.js"

/** Stands for the server's address, whose port changes with each start. */
const ORIGIN = "http://127.0.0.1"

/** A model that a reload leaves running keeps what was learnt about its server. */
const providers = new WeakMap<CommandModel, Provider>()

/** A command's server as a provider. `table` is the model's entry as it now is, with the keys that need no restart. */
export function upstreamOf(
  model: CommandModel,
  table: CommandModelConfig,
  config: Config,
  transport: Transport,
): ProviderBackend {
  const { name, apiKey, command } = model
  const protocol = protocolOf(table)
  const base_url = protocol.startsWith("openai") ? `${ORIGIN}/v1` : ORIGIN
  const settings = { preset: table.preset, protocol, base_url, issuer: table.preset ?? name }
  const resolved = resolveProvider(name, settings, { origin: config.origin, env: {} }, `models.${name}`)
  const toServer: Transport = (request) => {
    if (!model.server?.alive) throw new Error("its server is not running")
    return transport({ ...request, url: model.server.origin + request.url.slice(ORIGIN.length) })
  }
  // llama-server would write further answers in slots of its own choice.
  const quirks = isolationOf(table) === "slots" ? { ...table.quirks, max_choices: 1 } : table.quirks
  const provider = providerFor(
    { ...resolved, apiKey, listsLimits: true },
    toServer,
    config,
    providers.get(model),
  )
  providers.set(model, provider)
  return new ProviderBackend(new RemoteModel(provider, servedName(command, name), { ...table, quirks }))
}
