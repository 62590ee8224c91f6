import * as z from "zod"
import { MAX_CHOICES } from "../../../adapters/stream/reply-writer.js"
import { count, name, retries, seconds } from "./fields.js"

export const MIB = 1024 * 1024

/** What the web views of editors and desktop apps call themselves. No web site can. */
const EDITOR_ORIGINS = ["vscode-webview://*", "vscode-file://*", "app://*", "tauri://*"]

const origin = name
  .transform((value) => value.toLowerCase().replace(/\/$/, ""))
  .refine(
    (value) => /^(\*|[a-z][\w+.-]*:\/\/[^/]+)$/.test(value),
    'must be a scheme and a host, as in "https://chat.example"',
  )

export const serverSchema = z.strictObject({
  host: name.default("127.0.0.1"),
  port: z.int().min(0).max(65_535).default(3724),
  default_model: name.optional(),
  small_model: name.optional(),
  strict: z.boolean().default(false),
  seals_in_ids: z.boolean().default(true),
  embedding_tokens: z.enum(["openai", "model"]).default("openai"),
  allowed_hosts: z.array(name).default([]),
  allowed_origins: z.array(origin).default(EDITOR_ORIGINS),
  retries: retries.default(2),
  inspector: z.boolean().default(true),
  log: z.enum(["auto", "text", "json", "off"]).default("auto"),
  response_days: z.number().positive().default(30),
  response_gb: z.number().positive().default(2),
  resource_gb: z.number().positive().default(1),
  idle_minutes: z.number().min(0).max(20_000).default(30),
  max_loaded: count.optional(),
})

export const cacheSchema = z.strictObject({
  disk: z.boolean().default(true),
  max_gb: z.number().positive().default(20),
  max_days: z.number().positive().default(7),
})

export const mediaSchema = z.strictObject({ fetch: z.boolean().default(false) })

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

export type ServerConfig = z.infer<typeof serverSchema>
export type Timeouts = z.infer<typeof timeoutsSchema>
export type Limits = z.infer<typeof limitsSchema>
