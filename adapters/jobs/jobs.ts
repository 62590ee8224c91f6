import type { NewResource, Resource, ResourceChange, Resources } from "../resources.js"
import type { Archive, Route, StoredRequest } from "../routes.js"
import type { JsonObject } from "../util/json.js"
import { passHeaders, type WireRequest } from "../wire.js"

// A job is work that runs with no client attached: a batch, or a background reply. It has the id of the resource that
// shows its state. Only the server that holds the job's lease writes to that resource.

/** Each lane has its own limit on how many of a key's jobs run at once. */
export type Lane = "batch" | "background"

/** Where a job's requests go. The headers hold no key. */
export interface JobTarget {
  path: string
  headers: Record<string, string>
}

/** A job's requests get those of its client's headers that change what a request means. */
export function targetOf(path: string, wire: WireRequest): JobTarget {
  return { path, headers: passHeaders(wire, ["anthropic-version", "anthropic-beta", "openai-beta"]) }
}

export interface NewJob<Fields> {
  lane: Lane
  resource: Required<NewResource<Fields>>
  content?: Uint8Array
  /** Empty resources for the job to write to. */
  outputs?: Required<NewResource<unknown>>[]
  /** The job's requests, in pieces. They are deleted when it ends. */
  input: Iterable<Uint8Array> | AsyncIterable<Uint8Array>
}

/** A change to a resource, which is committed together with a job's progress. */
export interface JobWrite extends Omit<ResourceChange<unknown>, "ifVersion"> {
  id: string
  /** Appended to its content. */
  text?: string
  deletes?: boolean
}

/** One key's jobs. */
export interface Jobs {
  submit<Fields>(job: NewJob<Fields>): Promise<Resource<Fields>>
  /** Asks the job to stop, wherever it runs. It does nothing to one that has ended. */
  cancel(id: string): Promise<void>
  /** When each job that is still stopping was cancelled, by its id. */
  cancellations(): Promise<Map<string, number>>
}

/** The app adds the caller's jobs to every request for a stored route. */
export interface RequestWithJobs extends StoredRequest {
  jobs: Jobs
}

export interface JobCall {
  archive: Archive
  resources: Resources
  jobs: Jobs
  wire: StoredRequest
  /** The path's `:name`. */
  name: string
}

export function jobRoute(
  method: Route["method"],
  path: string,
  answer: (call: JobCall) => Promise<JsonObject | Response>,
): Route {
  return {
    method,
    path,
    action: "stored",
    reply: (archive, wire, name) =>
      answer({ archive, resources: archive.resources, jobs: (wire as RequestWithJobs).jobs, wire, name }),
  }
}
