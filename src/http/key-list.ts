import * as z from "zod"
import { storedKeySchema } from "../storage/keys.js"

/** The reply of `/admin/keys`, which the command line and the inspector's page read. */
export const keyListSchema = z.object({
  keys: z.array(
    storedKeySchema
      .omit({ digest: true })
      .partial({ hint: true, created_at: true })
      .extend({
        source: z.enum(["config", "store"]),
        status: z.enum(["active", "expired", "revoked"]),
        spent: z.object({ tokens_today: z.number(), dollars_this_month: z.number() }),
      }),
  ),
  budgets_reset_at: z.string(),
})

export type KeyList = z.infer<typeof keyListSchema>
