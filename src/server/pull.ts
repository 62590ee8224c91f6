import { invalid, ProxyError } from "../../adapters/internal/errors.js"
import { findOllamaModel, ollamaModels } from "../models/external/ollama.js"
import { parseSource, sourceText } from "../models/source.js"
import type { Progress } from "../models/store.js"
import { openModelStore } from "./model-store.js"
import { changePulled } from "./pulled-models.js"

/** Ollama's spelling of a repository on Hugging Face, or ours. The host is only a spelling: `HF_ENDPOINT` is asked. */
const HUB_NAME = /^(?:hf:|hf\.co\/|huggingface\.co\/)(.+)$/

/** A name can only ever mean a model in Ollama's folder or on the configured hub: never a path, or another host. */
export async function sourceOfName(name: string): Promise<string> {
  if (findOllamaModel(await ollamaModels(process.env), name)) return `ollama:${name}`
  const [, onHub] = HUB_NAME.exec(name) ?? []
  if (onHub) return sourceText(parseSource(`hf:${onHub}`, "."))
  throw invalid(
    "model",
    `"${name}" is not on this machine. Dragoman pulls from Hugging Face: write hf.co/OWNER/REPOSITORY:Q4_K_M`,
  )
}

/** Gets a model onto the disk, and records that it is to be served under this name. */
export async function pullModel(
  name: string,
  source: string,
  progress: Progress,
  signal: AbortSignal,
): Promise<void> {
  await openModelStore(progress, signal).obtainModel(parseSource(source, "."))
  await changePulled((models) => models.set(name, source))
}

/** Stops serving a pulled model. Its files stay, since the configuration or another program may use them. */
export async function forgetModel(name: string): Promise<void> {
  await changePulled((models) => {
    if (!models.delete(name))
      throw new ProxyError("not-found", `model: "${name}" was not pulled here, so it cannot be removed here`)
  })
}
