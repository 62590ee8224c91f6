import { newTurnId } from "../../histories/turns.js"
import { BACKGROUND_MARK } from "../../jobs/background/background.js"
import { RESOURCE_MARK } from "../../resources.js"

const PREFIX = "int_"

export function newInteractionId(): string {
  return newTurnId(PREFIX)
}

export function backgroundId(resourceId: string): string {
  return resourceId.replace(RESOURCE_MARK, PREFIX + BACKGROUND_MARK)
}

export function isOwnId(id: string): boolean {
  return id.startsWith(PREFIX + RESOURCE_MARK)
}
