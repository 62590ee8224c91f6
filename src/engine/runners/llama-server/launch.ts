import { stat } from "node:fs/promises"
import type { DiskCache } from "../../cache/disk.js"
import { ModelCacheFolder } from "../../cache/model-folder.js"
import type { ModelFile } from "../../model/model-file.js"
import { samplingDefaults } from "../../model/sampling-defaults.js"
import type { LoadedModelInfo, LoadOptions, ServerBuild } from "../../model.js"
import { type RunnerSetup, runnerArguments } from "./arguments.js"
import { ServerClient } from "./client.js"
import { planContext } from "./plan-context.js"
import { listGpus, type ServerGpu } from "./query.js"
import { type RunningServer, startServer } from "./server.js"

/** The part of `/props` that is read. `server_args` may have changed the shape that was asked for. */
interface Properties {
  default_generation_settings: { n_ctx: number }
  total_slots: number
  media_marker: string
  modalities: { vision: boolean }
}

export interface LaunchedServer
  extends Pick<LoadedModelInfo, "device" | "vram" | "contextSize" | "sequences"> {
  server: RunningServer
  client: ServerClient
  mediaMarker: string
  readsImages: boolean
  disk?: DiskCache
}

const sumOf = (gpus: readonly ServerGpu[], key: "freeBytes" | "totalBytes"): number =>
  gpus.reduce((sum, gpu) => sum + gpu[key], 0)

/** The server's files have another layout than the embedded runner's, so they get a folder of their own. */
async function cacheFolderFor(
  { cache, path, projector, config }: LoadOptions,
  build: ServerBuild,
  gpus: readonly ServerGpu[],
): Promise<ModelCacheFolder | undefined> {
  if (!cache) return undefined
  const files = await Promise.all((projector ? [path, projector] : [path]).map((one) => stat(one)))
  const stamps = files.map(({ size, mtimeMs }) => [size, mtimeMs])
  const names = gpus.map(({ name }) => name)
  const identity = [path, stamps, build, names, config.kv_type, config.draft, config.server_args]
  return new ModelCacheFolder(cache, path, identity)
}

/** Each of these variables stands for a flag, and the last would make the marker one that users' text could hold. */
function environment(): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^LLAMA_(ARG_|MEDIA_MARKER)/.test(name)),
  )
}

/** Starts llama-server as the runner of a model, which is loaded here without its weights. */
export async function launchServer(
  file: ModelFile,
  options: LoadOptions,
  build: ServerBuild,
  warn: (message: string) => void,
): Promise<LaunchedServer> {
  const { config } = options
  const gpus = config.gpu_layers === 0 ? [] : await listGpus(build.path)
  const freeVram = gpus.length > 0 ? sumOf(gpus, "freeBytes") : undefined
  const folder = await cacheFolderFor(options, build, gpus)
  const shape = await planContext(file, options, freeVram, await folder?.readSequenceCount())
  const disk = await folder?.open({ sequences: shape.sequences, rememberSequences: !config.parallel, warn })
  const drafting = file.hasDraftLayers ? "draft-mtp" : "ngram-simple"
  const setup: RunnerSetup = {
    shape,
    defaults: samplingDefaults(file, config),
    drafting: config.draft === false ? undefined : drafting,
    onCpu: freeVram === undefined,
    stateFolder: disk?.folder,
  }
  const server = await startServer([build.path, ...runnerArguments(options, setup)], environment())
  const client = new ServerClient(server)
  const properties = await client.json<Properties>("/props")
  const used = freeVram && Math.max(0, freeVram - sumOf(await listGpus(build.path), "freeBytes"))
  return {
    server,
    client,
    disk,
    device: gpus.map(({ name }) => name).join(", ") || "CPU",
    vram: used ? { total: sumOf(gpus, "totalBytes"), used } : undefined,
    // The server rounds a context's size up, but the limit is the size that the user asked for.
    contextSize: Math.min(
      properties.default_generation_settings.n_ctx,
      config.context ?? Number.POSITIVE_INFINITY,
    ),
    sequences: properties.total_slots,
    mediaMarker: properties.media_marker,
    readsImages: properties.modalities.vision,
  }
}
