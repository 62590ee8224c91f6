import type { ProviderAdapter } from "../../adapters/provider.js"
import { type ProviderProtocol, providerAdapters } from "../../adapters/registry.js"
import { VertexAdapter } from "../../adapters/vertex/index.js"
import type { CloudPreset } from "../config/clouds.js"

const vertex = new VertexAdapter()

/** Vertex is no protocol of its own, and yet it needs an adapter: its paths and some of its fields differ. */
export function adapterFor(protocol: ProviderProtocol, cloud: CloudPreset | undefined): ProviderAdapter {
  return cloud?.vendor === "google" && protocol === "gemini" ? vertex : providerAdapters[protocol]
}
