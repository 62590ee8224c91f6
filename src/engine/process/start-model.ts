import { ProxyError, toProxyError } from "../../../adapters/internal/errors.js"
import type { LoadedModelInfo, LoadOptions } from "../model.js"
import type { EngineProcess } from "./engine-process.js"

type ModelProcess = Pick<EngineProcess, "call" | "kill">

export interface StartedModel<Process> {
  process: Process
  info: LoadedModelInfo
  /** What it was loaded with. Passing this next time skips the GPU backends that failed. */
  options: LoadOptions
}

/**
 * Loads a model in a new process, on the first GPU backend that works, or else on the CPU.
 * A backend can load a model and still abort at its first batch, as CUDA does with a driver that is too old for it.
 */
export async function startModel<Process extends ModelProcess>(
  createProcess: () => Process,
  options: LoadOptions,
  signal: AbortSignal,
  log: (message: string) => void,
): Promise<StartedModel<Process>> {
  const process = createProcess()
  let info: LoadedModelInfo | undefined
  try {
    info = await process.call("load", options, { signal })
    if (info.gpu) await process.call("warmUp", null, { signal })
    return { process, info, options }
  } catch (thrown) {
    await process.kill()
    const { message, details } = toProxyError(thrown)
    if (!info?.gpu || options.config.gpu || signal.aborted)
      throw new ProxyError("internal", `${options.path} could not be loaded: ${message}`, details)
    log(
      `The ${info.gpu} backend cannot run ${options.path}, so the next one is tried. ` +
        `A newer GPU driver may mend it. ${message}`,
    )
    const failedGpus = [...(options.failedGpus ?? []), info.gpu]
    return startModel(createProcess, { ...options, failedGpus }, signal, log)
  }
}
