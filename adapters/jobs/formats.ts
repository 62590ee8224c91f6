import { backgroundInteractions } from "../gemini/interactions/background.js"
import type { BackgroundFormat } from "./background/background.js"
import { backgroundResponses } from "./background/openai.js"
import { anthropicBatches } from "./batches/anthropic.js"
import type { BatchFormat } from "./batches/batch.js"
import { openaiBatches } from "./batches/openai.js"

export const batchFormats: readonly BatchFormat[] = [openaiBatches, anthropicBatches]
export const backgroundFormats: readonly BackgroundFormat[] = [backgroundResponses, backgroundInteractions]
