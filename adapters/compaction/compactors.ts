import { compactor as anthropic } from "../anthropic/inbound/compaction.js"
import { ANTHROPIC } from "../anthropic/protocol.js"
import type { Protocol } from "../internal/extra.js"
import { compactor as responses } from "../openai/responses/inbound/compaction.js"
import { RESPONSES } from "../openai/responses/protocol.js"
import type { Compactor } from "./compactor.js"

/** The protocols in which a client can ask for compaction. */
export const COMPACTORS: Record<Protocol, Compactor> = { [ANTHROPIC]: anthropic, [RESPONSES]: responses }
