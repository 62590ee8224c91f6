import * as z from "zod"
import { quirksSchema } from "../../adapters/internal/quirks.js"
import { PROVIDER_PROTOCOLS } from "../../adapters/registry.js"
import { CALL_FORMAT_NAMES } from "../output/formats.js"
import { PRESETS } from "./presets.js"

const name = z.string().trim().min(1, "must not be empty")
const count = z.int().positive()
const variable = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not the key itself")

const url = z
  .url({ protocol: /^https?$/, error: "must be one URL that starts with http:// or https://" })
  .refine((value) => !/^[^/]*\/\/[^/]*@/.test(value), "must not hold a password; use api_key_env")

export const serverSchema = z.strictObject({
  host: name.default("127.0.0.1"),
  port: z.int().min(0).max(65_535).default(3724),
  default_model: name.optional(),
  strict: z.boolean().default(false),
  seals_in_ids: z.boolean().default(true),
  allowed_hosts: z.array(name).default([]),
  response_days: z.number().positive().default(30),
  idle_minutes: z.number().min(0).max(20_000).default(30),
  max_loaded: count.optional(),
})

export const cacheSchema = z.strictObject({
  disk: z.boolean().default(true),
  max_gb: z.number().positive().default(20),
  max_days: z.number().positive().default(7),
})

export const providerSchema = z.strictObject({
  preset: z.enum(Object.keys(PRESETS)).optional(),
  protocol: z.enum(PROVIDER_PROTOCOLS).optional(),
  base_url: url.optional(),
  api_key_env: variable.optional(),
  issuer: name.optional(),
  quirks: quirksSchema.optional(),
})

const anyModel = {
  aliases: z.array(name).default([]),
  context: count.optional(),
}

export const localModelSchema = z.strictObject({
  gguf: name,
  ...anyModel,
  parallel: count.max(64).optional(),
  kv_type: z.enum(["f16", "q8_0", "q4_0"]).optional(),
  gpu_layers: z.int().min(0).optional(),
  tool_format: z.enum(CALL_FORMAT_NAMES).optional(),
  pin: z.boolean().optional(),
  engine: z.enum(["embedded", "llama-server"]).optional(),
  server_path: name.optional(),
  server_args: z.array(z.string()).optional(),
  mmproj: name.optional(),
  threads: count.max(512).optional(),
  temperature: z.number().min(0).optional(),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int().min(0).optional(),
  min_p: z.number().min(0).max(1).optional(),
  repeat_penalty: z.number().positive().optional(),
  presence_penalty: z.number().optional(),
  frequency_penalty: z.number().optional(),
})

export const remoteModelSchema = z.strictObject({
  provider: name,
  model: name.optional(),
  ...anyModel,
  quirks: quirksSchema.optional(),
  extract: z
    .union([z.boolean(), z.enum(CALL_FORMAT_NAMES)], "expected true, or the name of a tool format")
    .optional(),
  starts_thinking: z.boolean().optional(),
})

export const keySchema = z.strictObject({ name, key_env: variable })

const table = z.record(z.string(), z.unknown(), "expected a table")
const tables = z.record(z.string(), table, "expected a table").default({})

/** A model's own keys are checked once it is known whether it is local, for the sake of the message. */
export const fileSchema = z.strictObject({
  version: z.literal(1, "this release reads format 1 only").optional(),
  server: table.default({}),
  cache: table.default({}),
  providers: tables,
  models: tables,
  keys: z.array(z.unknown(), "expected [[keys]] tables").default([]),
})

export type ServerConfig = z.infer<typeof serverSchema>
export type CacheConfig = z.infer<typeof cacheSchema>
export type LocalModelConfig = z.infer<typeof localModelSchema>
export type RemoteModelConfig = z.infer<typeof remoteModelSchema>
export type ModelConfig = LocalModelConfig | RemoteModelConfig
