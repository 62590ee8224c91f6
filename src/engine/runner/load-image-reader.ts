import { basename } from "node:path"
import { invalid, messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import type { Context } from "../llama/context.js"
import { openMtmd } from "../llama/mtmd.js"
import { Projector } from "../llama/projector.js"
import type { CpuThreads } from "../llama/threads.js"
import type { LoadedModel } from "../model/load.js"
import type { LoadOptions } from "../model.js"
import type { ImageReader } from "../runner.js"

const NO_LIBRARY =
  'That needs llama.cpp\'s library for images. Run "dragoman pull llama-server", and then restart Dragoman.'

function refusingImages(obstacle: string): ImageReader {
  return {
    obstacle,
    layOut() {
      throw invalid("messages", `hold an image, which this model cannot read. ${obstacle}`)
    },
  }
}

/**
 * Loads a model's projector, if it has one. A projector that the configuration does not name may fail without failing
 * the load.
 */
export async function loadImageReader(
  { file, placement }: LoadedModel,
  context: Context,
  threads: CpuThreads,
  { projector, config }: LoadOptions,
): Promise<ImageReader | undefined> {
  const { mtmdFolder, folder } = file.runtime
  if (!projector) return undefined
  if (!mtmdFolder) return refusingImages(NO_LIBRARY)
  try {
    const mtmd = openMtmd(mtmdFolder, folder)
    return await Projector.load(projector, { mtmd, context, threads, onGpu: placement.gpuLayers > 0 })
  } catch (error) {
    const obstacle = `Its projector, ${basename(projector)}, cannot be used: ${messageOf(error)}`
    if (config.mmproj) throw new ProxyError("internal", obstacle)
    return refusingImages(obstacle)
  }
}
