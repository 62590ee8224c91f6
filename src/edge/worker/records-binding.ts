import type { Records } from "../../storage/durable/records.js"

export interface RecordsBinding {
  RECORDS: DurableObjectNamespace<Records & { wakeJobs(): Promise<void> }>
}

/** One object serves a whole deployment. Its data is filed under this name, so the name must not change. */
export function recordsOf({ RECORDS }: RecordsBinding): DurableObjectStub<Records> {
  return RECORDS.getByName("main")
}

/** The object that runs the jobs. It is of the same class, so that it needs no binding of its own. */
export const RUNNER_NAME = "jobs"

export function jobRunnerOf({ RECORDS }: RecordsBinding): { wakeJobs(): Promise<void> } {
  return RECORDS.getByName(RUNNER_NAME)
}
