import type { Route } from "../routes.js"
import { anthropicRoutes } from "./anthropic-routes.js"
import { geminiRoutes } from "./gemini-routes.js"
import { geminiUploadRoutes } from "./gemini-upload.js"
import { openaiRoutes } from "./openai-routes.js"
import { openaiUploadRoutes } from "./openai-uploads.js"

/** Each vendor's routes for files. */
export const fileRoutes: Record<"openai" | "anthropic" | "gemini", Route[]> = {
  openai: [...openaiRoutes, ...openaiUploadRoutes],
  anthropic: anthropicRoutes,
  gemini: [...geminiRoutes, ...geminiUploadRoutes],
}
