import * as z from "zod"
import { PROVIDER_PROTOCOLS } from "../../../adapters/registry.js"
import { quirksSchema } from "../../../adapters/transform/quirks.js"
import { CALL_FORMAT_NAMES } from "../../output/formats.js"
import { PRESETS } from "../presets.js"
import { anyModel, listOf, name, retries, seconds, url, variable } from "./fields.js"
import { headersSchema, modelSettings } from "./model-settings.js"

export const providerSchema = z.strictObject({
  preset: z.enum(Object.keys(PRESETS)).optional(),
  protocol: z.enum(PROVIDER_PROTOCOLS).optional(),
  base_url: listOf(url)
    .refine((urls) => urls.length > 0, "must hold at least one URL")
    .optional(),
  api_key_env: listOf(variable)
    .refine((variables) => variables.length > 0, "must name at least one variable")
    .optional(),
  region: name.optional(),
  profile: name.optional(),
  project: name.optional(),
  location: name.optional(),
  credentials_env: variable.optional(),
  headers: headersSchema.optional(),
  list_models: z.boolean().optional(),
  pass_key: z.boolean().optional(),
  retries: retries.optional(),
  timeouts: z.strictObject({ connect: seconds, first_chunk: seconds, idle: seconds }).partial().optional(),
  issuer: name.optional(),
  quirks: quirksSchema.optional(),
})

export const remoteModelSchema = z.strictObject({
  provider: name,
  model: name.optional(),
  ...anyModel,
  ...modelSettings,
  quirks: quirksSchema.optional(),
  extract: z
    .union([z.boolean(), z.enum(CALL_FORMAT_NAMES)], "expected true, or the name of a tool format")
    .optional(),
  starts_thinking: z.boolean().optional(),
})

export type ProviderTable = z.infer<typeof providerSchema>
export type RemoteModelConfig = z.infer<typeof remoteModelSchema>
