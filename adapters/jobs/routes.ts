import type { Route } from "../routes.js"

/** Each vendor's routes for batches and background work. */
export const jobRoutes: Record<"openai" | "anthropic" | "gemini", Route[]> = {
  openai: [],
  anthropic: [],
  gemini: [],
}
