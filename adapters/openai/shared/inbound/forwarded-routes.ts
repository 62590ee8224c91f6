import type { Route } from "../../../routes.js"

const PATHS = [
  "/audio/speech",
  "/audio/transcriptions",
  "/audio/translations",
  "/images/generations",
  "/images/edits",
  "/images/variations",
  "/moderations",
]

/** Routes that name a model and keep no state, so they can go to an OpenAI provider untranslated. */
export const forwardedRoutes = PATHS.map(
  (providerPath): Route => ({ method: "POST", path: `/v1${providerPath}`, action: "forward", providerPath }),
)
