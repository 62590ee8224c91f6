import { fileURLToPath } from "node:url"
import { user } from "./engine.js"

export const COMMAND_SERVER = fileURLToPath(new URL("command-server.mjs", import.meta.url))

/** A model whose command is command-server.mjs, with these flags. */
export function commandToml(name, flags = [], more = "memory_gb = 0") {
  const command = [process.execPath, COMMAND_SERVER, "--port", "{port}", ...flags]
  return `[models.${name}]\ncommand = ${JSON.stringify(command)}\n${more}\n`
}

/** What command-server.mjs says about itself, and the tokens that it found cached. */
export async function askCommand(server, model, fields = {}, headers = {}) {
  const { body } = await server.json(
    "/v1/chat/completions",
    { model, messages: [user("Hi")], ...fields },
    headers,
  )
  if (body.error) throw new Error(body.error.message)
  return {
    ...JSON.parse(body.choices[0].message.content),
    cached: body.usage.prompt_tokens_details.cached_tokens,
  }
}

export const TWO_KEYS = {
  toml: '[[keys]]\nname = "ann"\nkey_env = "ANN"\nadmin = true\n[[keys]]\nname = "bob"\nkey_env = "BOB"\n',
  env: { ANN: "key-of-ann-123", BOB: "key-of-bob-456" },
  ann: { authorization: "Bearer key-of-ann-123" },
  bob: { authorization: "Bearer key-of-bob-456" },
}

export async function loadedModels(server, headers = {}) {
  const { models } = (await server.json("/admin/status", undefined, headers)).body
  return models.map(({ name }) => name)
}
