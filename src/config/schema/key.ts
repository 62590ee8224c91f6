import * as z from "zod"
import { count, listOf, name, variable } from "./fields.js"

export const keySchema = z.strictObject({
  name,
  key_env: variable,
  models: listOf(name).optional(),
  requests_per_minute: count.max(100_000).optional(),
  tokens_per_day: count.optional(),
  admin: z.boolean().optional(),
})

export type KeyConfig = z.infer<typeof keySchema>
