import * as z from "zod"
import type { CommandModelConfig } from "./schema/command.js"
import type { LocalModelConfig } from "./schema/local-model.js"
import type { RemoteModelConfig } from "./schema/provider.js"

export * from "./schema/command.js"
export { FAILURES, type Failure, USUAL_FAILURES } from "./schema/fields.js"
export * from "./schema/key.js"
export * from "./schema/local-model.js"
export * from "./schema/provider.js"
export * from "./schema/server.js"

const table = z.record(z.string(), z.unknown(), "expected a table")
const tables = z.record(z.string(), table, "expected a table").default({})

/** A model's own keys are checked once it is known whether it is local, for the sake of the message. */
export const fileSchema = z.strictObject({
  version: z.literal(1, "this release reads format 1 only").optional(),
  server: table.default({}),
  cache: table.default({}),
  timeouts: table.default({}),
  limits: table.default({}),
  search: table.optional(),
  storage: table.optional(),
  providers: tables,
  models: tables,
  keys: z.array(z.unknown(), "expected [[keys]] tables").default([]),
})

export type ModelConfig = LocalModelConfig | CommandModelConfig | RemoteModelConfig

/** Whether the engine runs it. A model with a `command` may have a `gguf` too. */
export function isEngineModel(model: ModelConfig): model is LocalModelConfig {
  return "gguf" in model && !("command" in model)
}
