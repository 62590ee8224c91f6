import * as z from "zod"
import { formerKeys } from "../../src/config/migrate-llama-server.js"
import { searchSchema } from "../../src/config/schema/search.js"
import {
  cacheSchema,
  commandModelSchema,
  fileSchema,
  keySchema,
  limitsSchema,
  localModelSchema,
  mediaSchema,
  providerSchema,
  remoteModelSchema,
  serverSchema,
  storageSchema,
  timeoutsSchema,
} from "../../src/config/schema.js"
import { descriptionsIn, type Section } from "./descriptions.js"

type Schema = z.core.JSONSchema.BaseSchema

/** Taplo, which most editors use for TOML, reads no later draft. */
const TARGET = "draft-7"

const ANY_MODEL: Section[] = [
  ["configuration.md", "`[models.NAME]`"],
  ["routing.md", "Fixed settings"],
  ["routing.md", "Routes"],
]
const REMOTE_MODEL: Section[] = [["providers.md", "`[models.NAME]`, at a provider"], ...ANY_MODEL]
const LOCAL_MODEL: Section[] = [
  ["configuration.md", "`[models.NAME]`, local"],
  ["memory.md", "Keys"],
  ["commands.md", "Entries with `engine`, `server_path` or `server_args`"],
  ...ANY_MODEL,
]
const COMMAND_MODEL: Section[] = [["commands.md", "Keys"], ...REMOTE_MODEL]
const PROVIDER: Section[] = [
  ["providers.md", "`[providers.NAME]`"],
  ["clouds.md", "Bedrock"],
  ["clouds.md", "Vertex"],
]

function convert(schema: z.ZodType): Schema {
  const { $schema: _, ...converted } = z.toJSONSchema(schema, {
    target: TARGET,
    io: "input",
    override({ zodSchema, jsonSchema }) {
      // Taplo refuses a whole schema in which a pattern writes the null character as \0.
      if (jsonSchema.pattern) jsonSchema.pattern = jsonSchema.pattern.replace("\\0", "\\x00")
      // `listOf` also takes a list's one member. zod cannot see that, because a preprocessor does it.
      const { def } = zodSchema._zod
      if (def.type !== "pipe" || def.in._zod.def.type !== "transform") return
      const { type, items } = jsonSchema
      jsonSchema.anyOf = [items as Schema, { type, items }]
      delete jsonSchema.type
      delete jsonSchema.items
    },
  })
  return converted
}

/** Converts a table's schema, and fails if the manual does not explain one of its keys. */
function table(schema: z.ZodType, sections: Section[]): Schema {
  const converted = convert(schema)
  const descriptions = descriptionsIn(sections)
  const properties = Object.entries(converted.properties ?? {}).map(([key, property]) => {
    const description = descriptions.get(key)
    if (!description) throw new Error(`No table in docs/${sections[0]?.[0]} explains the key ${key}`)
    const shared = key === "quirks" ? { allOf: [{ $ref: "#/definitions/quirks" }] } : (property as Schema)
    return [key, { description, ...shared }]
  })
  return { ...converted, properties: Object.fromEntries(properties) }
}

function named(entry: Schema): Schema {
  return { type: "object", additionalProperties: entry }
}

/** The JSON Schema of dragoman.toml. Rules that zod has only as functions are left to the server. */
export function buildSchema(): Schema {
  // On the Worker, the table of a machine's model has no `gguf`.
  const localModel = localModelSchema.extend(formerKeys).partial({ gguf: true })
  const models = [
    table(localModel, LOCAL_MODEL),
    table(remoteModelSchema, REMOTE_MODEL),
    table(commandModelSchema, COMMAND_MODEL),
  ]
  const properties = {
    version: convert(fileSchema.shape.version),
    server: table(serverSchema, [["configuration.md", "`[server]`"]]),
    cache: table(cacheSchema, [["configuration.md", "`[cache]`"]]),
    media: table(mediaSchema, [["configuration.md", "`[media]`"]]),
    timeouts: table(timeoutsSchema, [["operations.md", "Timeouts"]]),
    limits: table(limitsSchema, [["operations.md", "Limits"]]),
    search: table(searchSchema, [["search.md", "`[search]`"]]),
    storage: table(storageSchema, [["teams.md", "Replicas on PostgreSQL"]]),
    providers: named(table(providerSchema, PROVIDER)),
    models: named({ anyOf: models }),
    keys: { type: "array", items: table(keySchema, [["teams.md", "Keys"]]) },
  } satisfies Record<keyof typeof fileSchema.shape, Schema>
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "dragoman.toml",
    type: "object",
    properties,
    additionalProperties: false,
    definitions: { quirks: table(providerSchema.shape.quirks.unwrap(), [["quirks.md"]]) },
  }
}
