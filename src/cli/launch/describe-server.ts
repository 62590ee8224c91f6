import pLimit from "p-limit"
import * as z from "zod"
import { findModel } from "../../catalog/index.js"
import type { ClientModel, ServerInfo } from "../../clients/connection.js"
import type { Config } from "../../config/config.js"
import { SetupError } from "../../config/errors.js"
import { nameOfSource } from "../../config/flags.js"
import { UNNAMED } from "../../gateway/routing/router.js"
import { aliasesOf, type Roles } from "../../http/roles.js"
import { DEFAULT_MODEL } from "../../models/default-models.js"
import { notice, printable } from "../../server/terminal.js"
import type { ServerClient } from "../server/server-client.js"

/** To describe a local model that is not loaded, the server starts a process. So only this many are asked at once. */
const MODELS_AT_ONCE = 4

const rolesSchema = z.object({
  models: z.array(z.string()),
  small_model: z.string().optional(),
  aliases: z.record(z.string(), z.string()),
}) satisfies z.ZodType<Roles>
const modelCard = z.object({ id: z.string(), meta: z.object({ n_ctx: z.number() }).optional() })
const modelList = z.object({ data: z.array(modelCard) })
const shownModel = z.object({
  capabilities: z.array(z.string()),
  model_info: z.object({ "general.basename": z.string() }),
})

/** With no name, this describes the default model. It loads nothing. */
async function describe(
  server: ServerClient,
  name: string | undefined,
): Promise<ClientModel & { chats: boolean }> {
  const { capabilities, model_info } = await server.json("/api/show", shownModel, { body: { model: name } })
  const model = model_info["general.basename"]
  // Ollama's route makes up a window where none is known, and OpenAI's does not.
  const { meta } = await server.json(`/v1/models/${encodeURIComponent(model)}`, modelCard)
  const [vision, chats] = [capabilities.includes("vision"), capabilities.includes("completion")]
  return { model, contextSize: meta?.n_ctx, vision, chats }
}

async function onlyModel(server: ServerClient): Promise<string> {
  const names = (await server.json("/v1/models", modelList)).data.map(({ id }) => id)
  if (names.includes(UNNAMED)) return UNNAMED
  if (names.length <= 1) return names[0] ?? UNNAMED
  throw new SetupError(printable(`The server has no default model. Give --model one of: ${names.join(", ")}`))
}

/** Asks a running server what a client needs to know. */
export async function describeServer(
  server: ServerClient,
  requested: string | undefined,
): Promise<ServerInfo> {
  const [asked, roles] = await Promise.all([describe(server, requested), server.json("/roles", rolesSchema)])
  const main =
    requested === undefined && asked.model === UNNAMED
      ? await describe(server, await onlyModel(server))
      : asked
  const names = new Set([...roles.models, roles.small_model ?? main.model])
  names.delete(main.model)
  const described = await pLimit(MODELS_AT_ONCE).map(names, (name) =>
    // One broken model must not keep the user from the others.
    describe(server, name).catch((error: Error) => notice(`${name} is left out. ${error.message}`)),
  )
  const others = described.flatMap((facts) => (facts?.chats ? [facts] : []))
  const smallModel = [main, ...others].find(({ model }) => model === roles.small_model)?.model
  return {
    ...main,
    url: server.url,
    needsKey: server.key !== undefined,
    others,
    smallModel,
    aliases: roles.aliases,
  }
}

/** What the catalogue says about a name in `[models]`, or one of the form `provider/id`. */
function catalogued({ models, providers }: Config, name: string): ReturnType<typeof findModel> {
  const [prefix = "", ...rest] = name.split("/")
  const table = models.get(name) ?? { provider: prefix, model: rest.join("/") }
  const provider = "provider" in table && providers.get(table.provider)
  return provider ? findModel(provider, table.model ?? name) : undefined
}

/** What the configuration says about a server that is not running. */
export function expectServer(url: string, config: Config, requested: string | undefined): ServerInfo {
  const { server, models, providers, keys } = config
  const [provider] = providers.keys()
  const [first = provider ? `${provider}/MODEL` : nameOfSource(DEFAULT_MODEL.source)] = models.keys()
  const main = requested ?? server.default_model ?? first
  const factsOf = (model: string): ClientModel => {
    const { context, vision } = catalogued(config, model) ?? {}
    return { model, contextSize: models.get(model)?.context ?? context, vision }
  }
  const names = new Set([...models.keys(), server.small_model ?? main])
  names.delete(main)
  return {
    ...factsOf(main),
    url,
    needsKey: keys.length > 0,
    others: [...names].map(factsOf),
    smallModel: server.small_model,
    aliases: aliasesOf(config, [...models.keys()]),
  }
}
