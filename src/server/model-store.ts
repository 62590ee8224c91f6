import type { HubOptions } from "../models/hub.js"
import { ModelStore, type Progress } from "../models/store.js"
import { dispatcherFor } from "./dispatchers.js"
import { folders } from "./home.js"
import { notice, progressBar } from "./terminal.js"

const CONNECT_TIMEOUT_MS = 10_000

/** Downloads follow the same proxy rule as providers. */
export const downloadOptions: HubOptions = {
  dispatcherFor: (origin) => dispatcherFor(origin, CONNECT_TIMEOUT_MS),
}

/** The store in `DRAGOMAN_HOME`. */
export function openModelStore(progress: Progress = progressBar, signal?: AbortSignal): ModelStore {
  return new ModelStore(folders.models(), process.env, progress, {
    ...downloadOptions,
    signal,
    onBusy: (status, waitMs) =>
      notice(`The hub is busy (HTTP ${status}). Trying again in ${Math.ceil(waitMs / 1000)} s.`),
    onWait: () => notice("Waiting for another download of this model."),
  })
}
