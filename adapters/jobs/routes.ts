import type { Route } from "../routes.js"
import { backgroundResponseRoutes } from "./background/openai.js"
import { anthropicBatchRoutes } from "./batches/anthropic.js"
import { openaiBatchRoutes } from "./batches/openai.js"

/** Each vendor's routes for batches and background work. */
export const jobRoutes: Record<"openai" | "anthropic" | "gemini", Route[]> = {
  openai: [...openaiBatchRoutes, ...backgroundResponseRoutes],
  anthropic: anthropicBatchRoutes,
  gemini: [],
}
