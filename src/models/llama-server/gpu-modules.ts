import { join } from "node:path"
import { cudaRuntimeIn } from "./builds.js"
import { filesIn, libraryPath } from "./library-files.js"
import { packagedFolder } from "./packaged.js"

/** A GPU backend of ggml's, which is a file of its own and works with any build of the same release. */
export interface GpuModule {
  kind: "cuda" | "rocm" | "vulkan"
  file: string
  /** The vendor's libraries that were pulled for it. The system would not find them, so they are loaded first. */
  needs: string[]
}

/** Starts of file names, each library after those that it needs. */
const CUDA_RUNTIME = [/^(lib)?cudart/, /^(lib)?cublasLt/, /^(lib)?cublas(64|\.)/]
const HIP_RUNTIME = [/^rocm_kpack/, /^amd_comgr/, /^amdhip64/]

/** The modules to try, the quickest kind first. A Mac needs none: Metal comes with its CPU backend. */
export function listGpuModules(pulled: string | undefined): GpuModule[] {
  const files = pulled ? filesIn(pulled) : []
  const modules = (
    kind: GpuModule["kind"],
    name: string,
    folders: (string | undefined)[],
    runtime: RegExp[] = [],
  ) => {
    const needs = runtime.flatMap((start) => files.filter((file) => start.test(file)))
    return folders
      .flatMap((folder) => (folder && libraryPath(folder, name)) || [])
      .map((file) => ({ kind, file, needs: needs.map((need) => join(pulled ?? "", need)) }))
  }
  // CUDA 12 is pulled where 13 would abort, so that one must not get its turn first through an installed toolkit.
  const packagedCuda = cudaRuntimeIn(files) === "12" ? [] : [packagedFolder("-cuda")]
  return [
    ...modules("cuda", "ggml-cuda", [pulled, ...packagedCuda, packagedFolder("-cuda-ext")], CUDA_RUNTIME),
    ...modules("rocm", "ggml-hip", [pulled], HIP_RUNTIME),
    ...modules("vulkan", "ggml-vulkan", [pulled, packagedFolder("-vulkan")]),
  ]
}
