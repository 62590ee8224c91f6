import { newTurnId } from "../../histories/turns.js"
import { RESOURCE_MARK } from "../../resources.js"

const PREFIX = "int_"

/** The id shows that an interaction is a background one, so that reading any other costs no query for that. */
const BACKGROUND_PREFIX = `${PREFIX}${RESOURCE_MARK}bg`

export function newInteractionId(): string {
  return newTurnId(PREFIX)
}

export function backgroundId(resourceId: string): string {
  return BACKGROUND_PREFIX + resourceId.slice(RESOURCE_MARK.length)
}

/** The id of the resource that holds an interaction's events, if it is a background one. */
export function backgroundResourceOf(id: string): string | undefined {
  return id.startsWith(BACKGROUND_PREFIX) ? RESOURCE_MARK + id.slice(BACKGROUND_PREFIX.length) : undefined
}

export function isOwnId(id: string): boolean {
  return id.startsWith(PREFIX + RESOURCE_MARK)
}
