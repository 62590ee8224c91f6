import * as z from "zod"
import { count, name, seconds, variable } from "./fields.js"
import { providerSchema, remoteModelSchema } from "./provider.js"

const word = z.string().regex(/^[^\0]*$/, "must not hold a null character")
const AS_LIST = 'expected a list, since no shell reads it: ["program", "--port", "{port}"]'

export const commandModelSchema = z.strictObject({
  command: z.array(word, { error: AS_LIST }).refine(([program]) => program?.trim(), "must name a program"),
  env: z.record(z.string().regex(/^[^=\0]+$/), word).optional(),
  pass_env: z.array(variable).optional(),
  ...providerSchema.pick({ preset: true, protocol: true }).shape,
  ...remoteModelSchema.omit({ provider: true }).shape,
  gguf: name.optional(),
  mmproj: name.optional(),
  memory_gb: z.number().min(0).optional(),
  parallel: count.optional(),
  pin: z.boolean().optional(),
  share_cache: z.boolean().optional(),
  start_timeout: seconds.optional(),
})

export type CommandModelConfig = z.infer<typeof commandModelSchema>
