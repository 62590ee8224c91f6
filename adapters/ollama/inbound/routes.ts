import type { ModelDetails, VersionResponse } from "ollama"
import * as z from "zod"
import { ASSUMED_CONTEXT, type Catalog, type ModelCard, type Route } from "../../routes.js"
import { shortHash } from "../../util/ids.js"
import { isBlank, isObject } from "../../util/json.js"
import { check, opt } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"
import type { LineContent, ListedModel, ModelList, ReplyLine, RunningModel, ShowBody } from "../types.js"
import { embeddingRoutes } from "./embedding-routes.js"

/** The Ollama release whose API this follows. Editors refuse one below 0.6.4, and anything but plain numbers. */
const VERSION = "0.24.0"

const named = z.object({ model: opt(z.string()), name: opt(z.string()) })

function details({ architecture = "unknown", owner }: ModelCard): ModelDetails {
  const format = owner === "local" ? "gguf" : ""
  return {
    parent_model: "",
    format,
    family: architecture,
    families: [architecture],
    parameter_size: "",
    quantization_level: "",
  }
}

function writeModel(card: ModelCard): ListedModel {
  const { name, created, sizeBytes = 0 } = card
  const digest = [...shortHash(name)]
    .map((char) => char.charCodeAt(0).toString(16))
    .join("")
    .repeat(4)
    .slice(0, 64)
  return {
    name,
    model: name,
    modified_at: new Date(created * 1000).toISOString(),
    size: sizeBytes,
    digest,
    details: details(card),
  }
}

function writeRunningModel(card: ModelCard): RunningModel {
  return {
    ...writeModel(card),
    expires_at: new Date(card.loaded?.untilMs ?? "2999-01-01").toISOString(),
    size_vram: card.loaded?.vramBytes ?? 0,
    context_length: card.contextSize,
  }
}

async function show(catalog: Catalog, { body }: WireRequest): Promise<ShowBody> {
  const { model, name } = check(named, body)
  const card = await catalog.find(model || name)
  const {
    architecture = "unknown",
    contextSize = ASSUMED_CONTEXT,
    capabilities = ["completion", "tools", "vision"],
  } = card
  return {
    // Continue offers autocomplete only if it finds `.Suffix` here.
    template: capabilities.includes("insert") ? "{{ .Prompt }}{{ .Suffix }}" : "{{ .Prompt }}",
    parameters: `num_ctx ${contextSize}`,
    details: details(card),
    model_info: {
      "general.architecture": architecture,
      "general.basename": card.name,
      [`${architecture}.context_length`]: contextSize,
    },
    capabilities,
    modified_at: writeModel(card).modified_at,
  }
}

/** A request with no input asks Ollama to load its model, or with a `keep_alive` of 0 to unload it. */
function loadRoute(path: string, fields: string[], empty: LineContent): Route {
  return {
    method: "POST",
    path,
    action: "generate",
    async shortcut(catalog, { body }): Promise<ReplyLine | undefined> {
      if (!isObject(body) || fields.some((field) => !isBlank(body[field]))) return undefined
      const { name } = await catalog.find(check(named, body).model)
      const unloads = /^0[a-z]*$/.test(String(body.keep_alive))
      await catalog.setLoaded(name, !unloads)
      return {
        model: name,
        created_at: new Date().toISOString(),
        ...empty,
        done: true,
        done_reason: unloads ? "unload" : "load",
      }
    },
  }
}

export const routes: Route[] = [
  loadRoute("/api/chat", ["messages"], { message: { role: "assistant", content: "" } }),
  loadRoute("/api/generate", ["prompt", "suffix", "images"], { response: "" }),
  ...embeddingRoutes,
  {
    method: "GET",
    path: "/api/version",
    action: "describe",
    reply: async () => ({ version: VERSION }) satisfies VersionResponse,
  },
  {
    method: "GET",
    path: "/api/tags",
    action: "describe",
    reply: async (catalog): Promise<ModelList<ListedModel>> => ({
      models: (await catalog.list()).map(writeModel),
    }),
  },
  { method: "POST", path: "/api/show", action: "describe", reply: show },
  {
    method: "GET",
    path: "/api/ps",
    action: "describe",
    async reply(catalog): Promise<ModelList<RunningModel>> {
      return { models: (await catalog.list()).filter((card) => card.loaded).map(writeRunningModel) }
    },
  },
]
