import { createHash } from "node:crypto"

/** A short hash of a JSON value, for naming files. Stored models are found by it, so it must not change. */
export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32)
}
