import type { Route } from "../routes.js"

/** Each vendor's routes for files. */
export const fileRoutes: Record<"openai" | "anthropic" | "gemini", Route[]> = {
  openai: [],
  anthropic: [],
  gemini: [],
}
