import * as z from "zod"
import type { CommandModelConfig } from "./schema/command.js"
import { table } from "./schema/fields.js"
import { keySchema, storageSchema } from "./schema/key.js"
import type { LocalModelConfig } from "./schema/local-model.js"
import type { RemoteModelConfig } from "./schema/provider.js"
import { searchSchema } from "./schema/search.js"
import { cacheSchema, limitsSchema, mediaSchema, serverSchema, timeoutsSchema } from "./schema/server.js"

export * from "./schema/command.js"
export { FAILURES, type Failure, USUAL_FAILURES } from "./schema/fields.js"
export * from "./schema/key.js"
export * from "./schema/local-model.js"
export * from "./schema/provider.js"
export * from "./schema/server.js"

const tables = z.record(z.string(), table, "expected a table").default({})

/** A model's own keys are checked once it is known whether it is local, for the sake of the message. */
export const fileSchema = z.strictObject({
  version: z.literal(1, "this release reads format 1 only").optional(),
  server: table.pipe(serverSchema).prefault({}),
  cache: table.pipe(cacheSchema).prefault({}),
  timeouts: table.pipe(timeoutsSchema).prefault({}),
  limits: table.pipe(limitsSchema).prefault({}),
  media: table.pipe(mediaSchema).prefault({}),
  search: table.pipe(searchSchema).optional(),
  storage: table.pipe(storageSchema).optional(),
  providers: tables,
  models: tables,
  keys: z.array(keySchema, "expected [[keys]] tables").default([]),
})

export type ConfigFile = z.infer<typeof fileSchema>
export type ModelConfig = LocalModelConfig | CommandModelConfig | RemoteModelConfig

/** Whether the engine runs it. A model with a `command` may have a `gguf` too. */
export function isEngineModel(model: ModelConfig): model is LocalModelConfig {
  return "gguf" in model && !("command" in model)
}
