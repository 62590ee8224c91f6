import { cachedTools } from "../media/node/cached-tools.js"
import { ConverterPool } from "../media/node/converter-pool.js"
import { realNetwork } from "../media/node/network.js"
import { proxyFor } from "../providers/proxy.js"

/** One for the process, so that its bounds hold, and its cache lasts, across reloads. */
export const nodeMediaTools = cachedTools(new ConverterPool(), realNetwork(proxyFor))
