import * as z from "zod"
import { PROVIDER_PROTOCOLS } from "../../adapters/registry.js"
import { MAX_CHOICES } from "../../adapters/stream/reply-writer.js"
import { quirksSchema } from "../../adapters/transform/quirks.js"
import { CALL_FORMAT_NAMES } from "../output/formats.js"
import { PRESETS } from "./presets.js"

export const MIB = 1024 * 1024

const name = z.string().trim().min(1, "must not be empty")
const count = z.int().positive()
const variable = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not the key itself")

const url = z
  .url({ protocol: /^https?$/, error: "must be a URL that starts with http:// or https://" })
  .refine((value) => !/^[^/]*\/\/[^/]*@/.test(value), "must not hold a password; use api_key_env")

/** The longest that a timer can wait is about 24 days. */
const seconds = z.number().positive().max(2_000_000)
const retries = z.int().min(0).max(10)

/** What the web views of editors and desktop apps call themselves. No web site can. */
const EDITOR_ORIGINS = ["vscode-webview://*", "vscode-file://*", "app://*", "tauri://*"]

const origin = name
  .transform((value) => value.toLowerCase().replace(/\/$/, ""))
  .refine(
    (value) => /^(\*|[a-z][\w+.-]*:\/\/[^/]+)$/.test(value),
    'must be a scheme and a host, as in "https://chat.example"',
  )

export const FAILURES = ["unreachable", "timeout", "rate-limit", "server-error", "busy", "overflow"] as const
export type Failure = (typeof FAILURES)[number]
/** The other two would send a user's code to the cloud on every long turn. */
export const USUAL_FAILURES: Failure[] = ["unreachable", "timeout", "rate-limit", "server-error"]

export const serverSchema = z.strictObject({
  host: name.default("127.0.0.1"),
  port: z.int().min(0).max(65_535).default(3724),
  default_model: name.optional(),
  strict: z.boolean().default(false),
  seals_in_ids: z.boolean().default(true),
  allowed_hosts: z.array(name).default([]),
  allowed_origins: z.array(origin).default(EDITOR_ORIGINS),
  retries: retries.default(2),
  inspector: z.boolean().default(true),
  log: z.enum(["auto", "text", "json", "off"]).default("auto"),
  response_days: z.number().positive().default(30),
  response_gb: z.number().positive().default(2),
  idle_minutes: z.number().min(0).max(20_000).default(30),
  max_loaded: count.optional(),
})

export const cacheSchema = z.strictObject({
  disk: z.boolean().default(true),
  max_gb: z.number().positive().default(20),
  max_days: z.number().positive().default(7),
})

export const timeoutsSchema = z.strictObject({
  connect: seconds.default(10),
  // A slow machine can read a long prompt for this long without a word.
  first_chunk: seconds.default(1800),
  idle: seconds.default(600),
  client: seconds.default(120),
  drain: seconds.default(10),
})

/** A string in V8 holds at most 512 MiB. */
const mebibytes = z.number().positive().max(500)

export const limitsSchema = z.strictObject({
  body_mb: mebibytes.default(32),
  json_depth: count.min(16).max(1000).default(256),
  tools: count.default(2048),
  choices: count.max(MAX_CHOICES).default(MAX_CHOICES),
  schema_mb: mebibytes.default(1),
  // Generated images are the largest events we know.
  event_mb: mebibytes.default(32),
  // Enough for 2,048 embeddings of 3,072 dimensions, written as text.
  reply_mb: mebibytes.default(256),
  queue: z.int().min(0).default(256),
})

/** A list may be written as its one member. */
function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(item))
}

export const providerSchema = z.strictObject({
  preset: z.enum(Object.keys(PRESETS)).optional(),
  protocol: z.enum(PROVIDER_PROTOCOLS).optional(),
  base_url: listOf(url)
    .refine((urls) => urls.length > 0, "must hold at least one URL")
    .optional(),
  api_key_env: variable.optional(),
  pass_key: z.boolean().optional(),
  retries: retries.optional(),
  timeouts: z.strictObject({ connect: seconds, first_chunk: seconds, idle: seconds }).partial().optional(),
  issuer: name.optional(),
  quirks: quirksSchema.optional(),
})

const anyModel = {
  aliases: z.array(name).default([]),
  context: count.optional(),
  fallback: listOf(name).optional(),
  fallback_on: listOf(z.enum(FAILURES)).optional(),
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

export const keySchema = z.strictObject({
  name,
  key_env: variable,
  models: listOf(name).optional(),
  requests_per_minute: count.max(100_000).optional(),
  tokens_per_day: count.optional(),
  admin: z.boolean().optional(),
})

const table = z.record(z.string(), z.unknown(), "expected a table")
const tables = z.record(z.string(), table, "expected a table").default({})

/** A model's own keys are checked once it is known whether it is local, for the sake of the message. */
export const fileSchema = z.strictObject({
  version: z.literal(1, "this release reads format 1 only").optional(),
  server: table.default({}),
  cache: table.default({}),
  timeouts: table.default({}),
  limits: table.default({}),
  providers: tables,
  models: tables,
  keys: z.array(z.unknown(), "expected [[keys]] tables").default([]),
})

export type ServerConfig = z.infer<typeof serverSchema>
export type CacheConfig = z.infer<typeof cacheSchema>
export type Timeouts = z.infer<typeof timeoutsSchema>
export type Limits = z.infer<typeof limitsSchema>
export type KeyConfig = z.infer<typeof keySchema>
export type LocalModelConfig = z.infer<typeof localModelSchema>
export type RemoteModelConfig = z.infer<typeof remoteModelSchema>
export type ModelConfig = LocalModelConfig | RemoteModelConfig
