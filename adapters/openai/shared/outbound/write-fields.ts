import type { InternalRequest } from "../../../internal/request.js"
import type { Settings } from "../../../internal/settings.js"
import type { Quirks } from "../../../transform/quirks.js"
import { shortHash } from "../../../util/ids.js"
import type { StreamFields } from "../types.js"

/** OpenAI refuses a `user` of over 64 characters, and other protocols' clients send longer ones. */
export function withShortUser(settings: Settings): Settings {
  return settings.user && settings.user.length > 64
    ? { ...settings, user: shortHash(settings.user) }
    : settings
}

/** Always asks for usage, even if the client did not, because a stream has no token counts otherwise. */
export function streamFields({ delivery }: InternalRequest, quirks: Quirks): StreamFields | undefined {
  if (!delivery.stream) return undefined
  return {
    stream: true,
    stream_options: quirks.rejects?.includes("stream_options") ? undefined : { include_usage: true },
  }
}
