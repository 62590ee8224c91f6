import type { SettingNames } from "../../internal/settings.js"
import { SHARED_SETTINGS } from "../shared/protocol.js"
import type { RequestBody } from "./types.js"

export const CHAT_SETTINGS = { ...SHARED_SETTINGS, cacheKey: "prompt_cache_key" } satisfies SettingNames<
  keyof RequestBody
>
