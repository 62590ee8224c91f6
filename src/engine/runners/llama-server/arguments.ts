import type { Settings } from "../../../../adapters/internal/settings.js"
import type { LoadOptions } from "../../model.js"
import type { ContextShape } from "./fit-context.js"

type Flags = Record<string, string | number | undefined>

function toArguments(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)]))
}

function modelFlags({ path, projector, config }: LoadOptions): Flags {
  return {
    "--model": path,
    "--mmproj": projector,
    "--gpu-layers": config.gpu_layers,
    "--threads": config.threads,
    "--cache-type-k": config.kv_type,
    "--cache-type-v": config.kv_type,
  }
}

/** For a server that is handed whole requests. These flags exist in old builds too. */
export function passthroughArguments(options: LoadOptions): string[] {
  const { config } = options
  const { context, parallel = context && 1 } = config
  const flags = {
    ...modelFlags(options),
    // llama-server divides this among its slots, while our `context` is for one conversation.
    "--ctx-size": context && context * (parallel ?? 1),
    "--parallel": parallel,
    "--temp": config.temperature,
    "--top-p": config.top_p,
    "--top-k": config.top_k,
    "--min-p": config.min_p,
    "--repeat-penalty": config.repeat_penalty,
    "--presence-penalty": config.presence_penalty,
    "--frequency-penalty": config.frequency_penalty,
    "--chat-template": config.chat_template,
    "--chat-template-kwargs":
      config.thinking === undefined ? undefined : JSON.stringify({ enable_thinking: config.thinking }),
  }
  return ["--jinja", ...toArguments(flags), ...(config.server_args ?? [])]
}

/** The flags that ask for the server's own templates, parsers or encoders. The runner uses none of those. */
const PASSTHROUGH_FLAG = /^--(chat-template|reasoning|embedding|rerank|pooling|grammar|json-schema|no-jinja)/

export function findPassthroughFlag(serverArgs: readonly string[] = []): string | undefined {
  return serverArgs.find((argument) => PASSTHROUGH_FLAG.test(argument))
}

export interface RunnerSetup {
  shape: ContextShape
  /** The sampling settings for a request that gives none. */
  defaults: Settings
  /** llama-server's name for the way in which it drafts. */
  drafting?: "draft-mtp" | "ngram-simple"
  onCpu: boolean
  /** Where its slots are saved. Absent when the disk cache is off. */
  stateFolder?: string
}

/** The server's own template serves only to count an image's tokens, so it adds nothing to a message. */
const BARE_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"
/** The server notices a closed connection between batches. Its default of 2,048 can take a CPU minutes. */
const CPU_BATCH_SIZE = 512

/** The last use of a flag counts. So `server_args` can change the first of these, and cannot change the last. */
export function runnerArguments(options: LoadOptions, setup: RunnerSetup): string[] {
  const { shape, defaults } = setup
  const { server_args: serverArgs = [] } = options.config
  const tuning = {
    ...modelFlags(options),
    "--ctx-size": shape.contextSize * shape.sequences,
    "--parallel": shape.sequences,
    // Where the model does not fit the GPU, this moves a mixture's experts to the CPU before any other weights.
    "--fit": "on",
    "--batch-size": setup.onCpu ? CPU_BATCH_SIZE : undefined,
    // This flag adds to its earlier uses.
    "--spec-type": serverArgs.includes("--spec-type") ? undefined : setup.drafting,
    "--temp": defaults.temperature ?? 1,
    "--top-p": defaults.topP ?? 1,
    "--top-k": defaults.topK ?? 0,
    "--min-p": defaults.minP ?? 0,
    "--repeat-penalty": defaults.repeatPenalty ?? 1,
    "--presence-penalty": defaults.presencePenalty ?? 0,
    "--frequency-penalty": defaults.frequencyPenalty ?? 0,
  }
  const fixed = {
    // With its cache in memory, the server would move one key's prefix into another key's slot.
    "--cache-ram": 0,
    "--slot-prompt-similarity": 0,
    "--slot-save-path": setup.stateFolder,
    "--chat-template": BARE_TEMPLATE,
  }
  const switches = [
    "--jinja",
    "--special",
    "--no-kv-unified",
    "--no-context-shift",
    "--no-webui",
    "--offline",
  ]
  return [...toArguments(tuning), ...serverArgs, ...toArguments(fixed), ...switches]
}
