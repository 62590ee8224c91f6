import { ModelStore, type Progress } from "../models/store.js"
import { dispatcherFor } from "./dispatchers.js"
import { folders } from "./home.js"
import { notice, progressBar } from "./terminal.js"

const CONNECT_TIMEOUT_MS = 10_000

/** The store in `DRAGOMAN_HOME`. It reaches the hub by the same proxy rule as providers. */
export function openModelStore(progress: Progress = progressBar, signal?: AbortSignal): ModelStore {
  return new ModelStore(folders.models(), process.env, progress, {
    dispatcherFor: (origin) => dispatcherFor(origin, CONNECT_TIMEOUT_MS),
    signal,
    onWait: () => notice("Waiting for another download of this model."),
  })
}
