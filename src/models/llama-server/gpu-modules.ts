import { join } from "node:path"
import { cudaRuntimeIn } from "./builds.js"
import { filesIn, libraryPath } from "./library-files.js"
import { packagedFolder, requirePackagedFolder } from "./packaged.js"

/** A GPU backend of ggml's, which is a file of its own and works with any build of the same release. */
export interface GpuModule {
  kind: "cuda" | "rocm" | "vulkan"
  file: string
  /** The libraries that the system would not find for it, which are loaded first. */
  needs: string[]
}

/** Starts of file names, each library after those that it needs. */
const CUDA_RUNTIME = [/^(lib)?cudart/, /^(lib)?cublasLt/, /^(lib)?cublas(64|\.)/]
const HIP_RUNTIME = [/^rocm_kpack/, /^amd_comgr/, /^amdhip64/]

const LIBRARY_NAMES = { cuda: "ggml-cuda", rocm: "ggml-hip", vulkan: "ggml-vulkan" }

function moduleIn(folder: string | undefined, kind: GpuModule["kind"], needs: string[] = []): GpuModule[] {
  const file = folder && libraryPath(folder, LIBRARY_NAMES[kind])
  return file ? [{ kind, file, needs }] : []
}

/** The modules to try, the quickest kind first. A Mac needs none: Metal comes with its CPU backend. */
export function listGpuModules(pulled: string | undefined): GpuModule[] {
  const files = pulled ? filesIn(pulled) : []
  const pulledFiles = (starts: RegExp[]): string[] =>
    starts
      .flatMap((start) => files.filter((file) => start.test(file)))
      .map((file) => join(pulled ?? "", file))
  const [cudaRuntime, hipRuntime] = [pulledFiles(CUDA_RUNTIME), pulledFiles(HIP_RUNTIME)]
  // npm's backend for CUDA 12 is alone in its folder.
  const base = libraryPath(requirePackagedFolder(), "ggml-base") ?? []
  return [
    moduleIn(pulled, "cuda", cudaRuntime),
    // CUDA 12 is pulled only where 13 would abort, so npm's backend for 13 is skipped, even if a toolkit could load it.
    cudaRuntimeIn(files) === "12" ? [] : moduleIn(packagedFolder("-cuda"), "cuda", cudaRuntime),
    moduleIn(packagedFolder("-cuda-ext"), "cuda", cudaRuntime.concat(base)),
    moduleIn(pulled, "rocm", hipRuntime),
    moduleIn(pulled, "vulkan"),
    moduleIn(packagedFolder("-vulkan"), "vulkan"),
  ].flat()
}
