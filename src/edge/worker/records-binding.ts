import type { Records } from "../../storage/durable/records.js"

export interface RecordsBinding {
  RECORDS: DurableObjectNamespace<Records>
}

/** One object serves a whole deployment. Its data is filed under this name, so the name must not change. */
export function recordsOf({ RECORDS }: RecordsBinding): DurableObjectStub<Records> {
  return RECORDS.getByName("main")
}
