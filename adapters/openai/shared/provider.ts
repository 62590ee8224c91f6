import type { CreateErrorResponse } from "../../base.js"
import type { InternalRequest } from "../../internal/request.js"
import { infillCodec } from "../../llamacpp/outbound/infill.js"
import { type Codec, listedIds, ProviderAdapter, type ResolvedTarget } from "../../provider.js"
import { completionsCodec } from "../completions/outbound/write-request.js"
import { errorResponse } from "./inbound/write-error.js"
import { embed } from "./outbound/embed.js"
import { rerank } from "./outbound/rerank.js"

/** What providers of Chat and of Responses share: the model list, embeddings, rerank and completions. */
export abstract class OpenAIProviderAdapter extends ProviderAdapter {
  readonly vendor = "openai"
  readonly modelList = { path: "/models", read: listedIds }

  createErrorResponse: CreateErrorResponse = errorResponse
  override embed = embed
  override rerank = rerank

  protected override rawCodec({ quirks }: ResolvedTarget, { prompt }: InternalRequest): Codec | undefined {
    const { fim_path } = quirks
    if (prompt?.suffix !== undefined && fim_path)
      return fim_path === "/infill" ? infillCodec : completionsCodec
    if (prompt?.suffix && fim_path === false) return undefined
    return quirks.completions_path === false ? undefined : completionsCodec
  }
}
