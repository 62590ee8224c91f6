import { type GgufFileInfo, readGgufFileInfo } from "node-llama-cpp"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { isObject } from "../../../adapters/util/json.js"
import type { Runtime } from "../llama/runtime.js"

/** llama.cpp reads the vocabulary itself. */
const UNREAD_KEYS = ["tokens", "scores", "token_type", "merges"].map((name) => `tokenizer.ggml.${name}`)

/** The architectures whose draft layers llama.cpp v0.9.0 can run. Others have such layers too, which it skips. */
const DRAFTING_ARCHITECTURES = (
  "qwen3next qwen35 qwen35moe qwen4exp cohere2moe deepseek2 deepseek32 deepseek4 deepseek41 " +
  "glm4moe glm-dsa nemotron_h_moe bailingmoe3 hy_v3 mimo2 step35 glm5-next mellum"
).split(" ")

/**
 * The hybrid architectures for which llama.cpp v0.9.0 keeps snapshots of the recurrent state. For others it ignores
 * `n_rs_seq`.
 */
const SNAPSHOT_ARCHITECTURES = /^(qwen35|qwen4exp|lfm[23]|nemotron_h|glm5-next|kimi-k3|clover|bailingmoe3)/

/** What a GGUF's header says. */
export class ModelFile {
  private constructor(
    readonly runtime: Runtime,
    readonly path: string,
    private readonly info: GgufFileInfo,
  ) {}

  static async read(runtime: Runtime, path: string): Promise<ModelFile> {
    const reading = readGgufFileInfo(path, { sourceType: "filesystem", ignoreKeys: UNREAD_KEYS })
    const info = await reading.catch((error: unknown) => {
      throw new ProxyError("internal", messageOf(error))
    })
    return new ModelFile(runtime, path, info)
  }

  get architecture(): string {
    return this.info.metadata.general.architecture
  }

  get trainedContext(): number | undefined {
    return this.number("ARCH.context_length") || undefined
  }

  /** The number of layers as `n_gpu_layers` counts them: including any draft layers, and one more for the output. */
  get layers(): number {
    return (this.number("ARCH.block_count") ?? 0) + 1
  }

  /** Read from the embedding matrix, which has a row for each token. */
  get vocabularySize(): number | undefined {
    const embeddings = this.info.fullTensorInfo?.find(({ name }) => name === "token_embd.weight")
    return embeddings && Number(embeddings.dimensions[1])
  }

  get isMixture(): boolean {
    return Boolean(this.number("ARCH.expert_count"))
  }

  get chatTemplate(): string | undefined {
    return this.info.metadata.tokenizer?.chat_template
  }

  /** Whether it turns whole inputs into vectors or scores, and writes no text. */
  get isEncoder(): boolean {
    return Boolean(this.number("ARCH.pooling_type")) || this.value("ARCH.attention.causal") === false
  }

  /** A header may count draft layers whose tensors the publisher has left out, so the tensors decide. */
  get hasDraftLayers(): boolean {
    return DRAFTING_ARCHITECTURES.includes(this.architecture) && this.hasTensor(/\.nextn\.eh_proj\.weight$/)
  }

  /** Gemma 4's draft layers are a model of their own, which attends to the main model's KV cache. */
  get isGemmaAssistant(): boolean {
    return this.architecture === "gemma4-assistant"
  }

  /** Whether it holds draft layers, and not the model that they are for. */
  get isDraftOnly(): boolean {
    return this.isGemmaAssistant || (this.hasDraftLayers && !this.hasTensor(/^blk\.0\./))
  }

  get keepsSnapshots(): boolean {
    return SNAPSHOT_ARCHITECTURES.test(this.architecture)
  }

  get isReranker(): boolean {
    return this.hasTensor(/^cls\./)
  }

  hasTensor(name: RegExp): boolean {
    return this.info.fullTensorInfo?.some((tensor) => name.test(tensor.name)) ?? false
  }

  /** A value by its dotted key, in which `ARCH` stands for the architecture. */
  value(key: string): unknown {
    const steps = key.replace("ARCH", this.architecture).split(".")
    return steps.reduce<unknown>((at, step) => (isObject(at) ? at[step] : undefined), this.info.metadata)
  }

  number(key: string): number | undefined {
    const value = this.value(key)
    return typeof value === "number" ? value : undefined
  }
}
