import * as z from "zod"
import { type JsonObject, omit } from "../../adapters/util/json.js"
import { checkConfig } from "./errors.js"
import { name } from "./schema/fields.js"
import { commandModelSchema, type LocalModelConfig, localModelSchema } from "./schema.js"
import { changesWindow, flagsOfKeys, keysOfFlags } from "./server-flags.js"

// Earlier releases could run a GGUF on llama-server, which these three keys of a model controlled.

export const formerKeys = {
  engine: z.enum(["embedded", "llama-server"]).optional(),
  server_path: name.optional(),
  server_args: z.array(z.string()).optional(),
}
const formerSchema = localModelSchema.extend(formerKeys)
const FORMER_KEYS = Object.keys(formerKeys)

/** What an entry now means, and how to write that. */
export interface MigrationNotice {
  meaning: string
  edit: string
}

interface Migration {
  table: JsonObject
  notice: MigrationNotice
}

export function withoutFormerKeys(table: JsonObject): JsonObject {
  return omit(table, FORMER_KEYS)
}

/** The keys to add for the engine, or `undefined` if only llama-server can do what the entry asks. */
function engineKeys(model: z.infer<typeof formerSchema>): JsonObject | undefined {
  // A build that was chosen outright may know an architecture, or a GPU, that the engine does not.
  if (model.engine === "llama-server" && model.server_path) return undefined
  return keysOfFlags(model.server_args ?? [], model)
}

function commandOf(model: LocalModelConfig, program = "llama-server", serverArgs: string[] = []): string[] {
  const files = ["--model", "{gguf}", "--mmproj", "{mmproj}"]
  const address = ["--host", "127.0.0.1", "--port", "{port}"]
  // Of two uses of a flag, llama-server takes the last.
  return [program, ...files, "--jinja", ...flagsOfKeys(model), ...serverArgs, ...address]
}

function describeEdit(before: JsonObject, after: JsonObject): string {
  const removed = Object.keys(before).filter((key) => !(key in after))
  // Each of these values is written in TOML as it is in JSON.
  const added = Object.entries(after)
    .filter(([key, value]) => value !== before[key])
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}`)
  return `remove ${removed.join(", ")}${added.length > 0 ? `, and set: ${added.join("; ")}` : ""}`
}

/** Rewrites a model's table that has `engine`, `server_path` or `server_args`. Any other needs no migration. */
export function migrateModel(before: JsonObject, origin: string, key: string): Migration | undefined {
  if (!FORMER_KEYS.some((former) => former in before)) return undefined
  const model = checkConfig(formerSchema, before, origin, key)
  const migration = (table: JsonObject, meaning: string): Migration => ({
    table,
    notice: {
      meaning: `${key} now ${meaning}`,
      edit: `To say so in ${origin}, ${describeEdit(before, table)}`,
    },
  })
  const keys = engineKeys(model)
  if (keys) return migration({ ...withoutFormerKeys(before), ...keys }, "runs in Dragoman's own engine")
  // Where flags overrule these two keys, the server reports the true values once it runs.
  const overruled = changesWindow(model.server_args ?? []) ? ["context", "parallel"] : []
  const kept = Object.entries(omit(before, overruled)).filter(([field]) => field in commandModelSchema.shape)
  const command = commandOf(model, model.server_path, model.server_args)
  return migration(
    { ...Object.fromEntries(kept), command, preset: "llama-server" },
    "runs as a command, with llama-server's own templates, tool calls and cache",
  )
}
