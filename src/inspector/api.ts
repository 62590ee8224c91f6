import type { Loss } from "../../adapters/internal/losses.js"
import type { ModelCard } from "../../adapters/routes.js"
import type { LocalModelStatus } from "../backend.js"
import type { TraceEvent } from "../telemetry/events.js"

// What the page and the server say to each other. They ship together, so this is no promise to anyone else.

export interface ModelView extends Pick<ModelCard, "name" | "contextSize"> {
  backend: string
  isDefault: boolean
  fallbacks: string[]
  local?: LocalModelStatus
  /** Of a pool. */
  members?: { up: number; all: number }
}

export interface RequestRow {
  id: string
  /** In milliseconds since 1970. */
  time: number
  protocol: string
  path: string
  key: string
  backend?: string
  /** Absent while it runs. */
  status?: number
  ms?: number
  firstTokenMs?: number
  tokensPerSecond?: number
  inputTokens?: number
  outputTokens?: number
  cachedShare?: number
  losses: number
  attempts: number
}

export interface Overview {
  needsKey: boolean
  models: ModelView[]
  /** Those whose models are named `provider/id`, and the one that takes any name. */
  providers: string[]
  passThrough?: string
  /** The newest first. */
  requests: RequestRow[]
}

export interface ReplyPart {
  type: string
  /** Of a tool. */
  name?: string
  text: string
}

export interface CacheReport {
  verdict: string
  change?: { path?: string; before: string; was: string; now: string }
}

export interface RequestDetail {
  row: RequestRow
  received: string
  sent?: TraceEvent["sent"]
  reply: ReplyPart[]
  losses: Loss[]
  attempts: { backend: string; error: string; next: string }[]
  error?: string
  cache?: CacheReport
}
