import * as z from "zod"
import { count, listOf, name, variable } from "./fields.js"

/** What a key may do, whether it is in the configuration or was added at run time. */
export const keyRights = {
  models: listOf(name).optional(),
  requests_per_minute: count.max(100_000).optional(),
  tokens_per_day: count.optional(),
  dollars_per_month: z.number().min(0).max(1e9).optional(),
  admin: z.boolean().optional(),
}

export const keySchema = z.strictObject({ name, key_env: variable, ...keyRights })

/** The variable is read only when the database is opened. */
export const storageSchema = z.strictObject({ url_env: variable })

export type KeyConfig = z.infer<typeof keySchema>
export type KeyRights = Omit<KeyConfig, "key_env">
