import { newTurnId } from "../../../histories/turns.js"

// Our own ids contain "dgm", so that we can keep them from a provider, which would try to look them up. An
// item's id contains its response's id, so a reference to the item leads to the stored response. A background
// response's id has "bg" after the "dgm".

const OWN = /^[a-z]+_(dgm(?:bg)?[\da-f]{32})(_\w+)?$/

export function newResponseId(): string {
  return newTurnId("resp_")
}

export function itemId(prefix: string, ownerId: string, place: string | number): string {
  return `${prefix}_${ownerId.slice(ownerId.indexOf("_") + 1)}_${place}`
}

/** The stored response that this id of ours belongs to. */
export function owningResponse(id: unknown): string | undefined {
  const key = typeof id === "string" ? OWN.exec(id)?.[1] : undefined
  return key && `resp_${key}`
}
