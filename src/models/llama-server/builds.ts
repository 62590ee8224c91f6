import { lookup } from "../../../adapters/util/json.js"
import { findLibraryFile } from "./library-files.js"
import type { System } from "./system.js"

// Which of llama.cpp's official builds suits a machine. The facts are those of its release workflow,
// .github/workflows/release.yml, and of ggml/src/ggml-cuda/CMakeLists.txt. Check them for each new release.

/** What to download. An archive's variant is the part of its name between `-bin-` and the processor. */
export interface BuildChoice {
  /** The variant of the archive that has the program and the libraries. */
  program?: string
  /** Why no official build suits this machine. */
  refusal?: string
  /** The variant of the archive that has CUDA's runtime and cuBLAS. */
  cudart?: string
  /** The GPU backend that the download adds to the engine. Metal and Vulkan come from npm already. */
  gains?: "cuda" | "rocm"
}

interface CudaBuild {
  toolkit: string
  /** The compute capabilities that its machine code runs on. Any driver of the toolkit's major version will do. */
  machineCode: number[]
  /** Any card from this capability up can run its PTX, but only with a driver at least as new as the toolkit. */
  oldestPtx: number
}

const CUDA_13_4 = { toolkit: "13.4", machineCode: [86, 89, 120, 121], oldestPtx: 75 }
const CUDA_12_8 = { toolkit: "12.8", machineCode: [86, 89, 120], oldestPtx: 50 }
const CUDA_12_4 = { toolkit: "12.4", machineCode: [86, 89], oldestPtx: 50 }

/** The CUDA backends in npm's packages for x64. They need a runtime of the same major version, and glibc 2.34. */
const PACKAGED_CUDA = { main: { ...CUDA_13_4, toolkit: "13.1" }, ext: CUDA_12_4 }

interface Archives {
  /** The variant that runs on any machine. If it includes Vulkan, it also runs without a Vulkan driver. */
  general: string
  /** The glibc of the Ubuntu on which `general` is built. Every system with that has a new enough libstdc++. */
  glibc?: string
  /** The prefix of the other variants' names. */
  prefix?: string
  /** The newest first. */
  cuda?: CudaBuild[]
  rocm?: boolean
}

const UBUNTU_22 = "2.35"
/** The glibc of Ubuntu 24.04, on which all the archives for CUDA and ROCm are built. */
const UBUNTU_24 = "2.39"

const ARCHIVES: Record<string, Archives> = {
  "darwin arm64": { general: "macos" },
  "darwin x64": { general: "macos" },
  "linux arm64": { general: "ubuntu-vulkan", glibc: UBUNTU_24, prefix: "ubuntu", cuda: [CUDA_13_4] },
  "linux x64": {
    general: "ubuntu-vulkan",
    glibc: UBUNTU_22,
    prefix: "ubuntu",
    cuda: [CUDA_13_4, CUDA_12_8],
    rocm: true,
  },
  "win32 arm64": { general: "win-vulkan", prefix: "win", cuda: [CUDA_13_4] },
  "win32 x64": { general: "win-vulkan", prefix: "win", cuda: [CUDA_13_4, CUDA_12_4], rocm: true },
}

const ROCM = {
  version: "10.0",
  hip: "7",
  targets: /^gfx(908|90a|942|950|101[0-2]|103[0-6]|110[0-3]|115[0-2]|120[01])$/,
}

function isAtLeast(version: string | undefined, least: string): boolean {
  return version !== undefined && version.localeCompare(least, "en", { numeric: true }) >= 0
}

const majorOf = (version: string): string => version.replace(/\..*/, "")

/** Whether a build runs on all of a machine's NVIDIA cards. An unsuitable one loads, and aborts at its first batch. */
function runsOn({ nvidia }: System, { toolkit, machineCode, oldestPtx }: CudaBuild): boolean {
  if (!nvidia?.capabilities.length || !isAtLeast(nvidia.cuda, majorOf(toolkit))) return false
  const compilesPtx = isAtLeast(nvidia.cuda, toolkit)
  return nvidia.capabilities.every((card) => machineCode.includes(card) || (compilesPtx && card >= oldestPtx))
}

function runsRocm({ platform, rocm }: System): boolean {
  if (!rocm || !isAtLeast(rocm.hip, ROCM.hip)) return false
  return (
    platform === "win32" ||
    (rocm.targets.length > 0 && rocm.targets.every((target) => ROCM.targets.test(target)))
  )
}

export function chooseBuild(system: System): BuildChoice {
  const { platform, arch, glibc } = system
  const archives = lookup(ARCHIVES, `${platform} ${arch}`)
  if (!archives) return { refusal: `has no build for ${platform} on ${arch}` }
  if (archives.glibc && !isAtLeast(glibc, archives.glibc))
    return {
      refusal: `is built for glibc ${archives.glibc} or newer, and this system has ${glibc ?? "none"}`,
    }
  const { general, prefix, cuda = [] } = archives
  const variantOf = ({ toolkit }: CudaBuild): string => `${prefix}-cuda-${toolkit}`

  if (platform === "linux" && !isAtLeast(glibc, UBUNTU_24)) {
    // NVIDIA's own libraries run on older systems too, and npm has a backend to go with them.
    const usable = Object.values(PACKAGED_CUDA).filter((build) => runsOn(system, build))
    const runtime = cuda.find((build) =>
      usable.some(({ toolkit }) => majorOf(toolkit) === majorOf(build.toolkit)),
    )
    return runtime ? { program: general, cudart: variantOf(runtime), gains: "cuda" } : { program: general }
  }
  const build = cuda.find((one) => runsOn(system, one))
  if (build) return { program: variantOf(build), cudart: variantOf(build), gains: "cuda" }
  // Beside an NVIDIA card, an AMD GPU is likely the integrated one, and Vulkan reaches both.
  if (archives.rocm && !system.nvidia && runsRocm(system))
    return { program: `${prefix}-rocm-${ROCM.version}`, gains: "rocm" }
  return { program: general }
}

/** The major version of the CUDA runtime among a folder's files: `libcudart.so.13`, or `cudart64_13.dll`. */
export function cudaRuntimeIn(files: readonly string[]): string | undefined {
  return files.map((file) => /^(?:libcudart\.so\.|cudart64_)(\d+)/.exec(file)?.[1]).find(Boolean)
}

/** Whether a pulled folder with these files already has the GPU support that a choice would add. */
export function hasGain(files: readonly string[], { cudart, gains }: BuildChoice): boolean {
  if (cudart) return cudart.includes(`-cuda-${cudaRuntimeIn(files)}.`)
  return gains !== "rocm" || findLibraryFile(files, "ggml-hip") !== undefined
}

/** The backend that a pull would give the engine, if that is better than the one that it `runs` on now. */
export function backendToPull(
  system: System,
  pulledFiles: readonly string[],
  runs?: { kind: string; module?: string },
): BuildChoice["gains"] {
  const choice = chooseBuild(system)
  if (hasGain(pulledFiles, choice)) return undefined
  if (runs?.kind !== "cuda") return choice.gains
  // CUDA already loads, from a toolkit or from a pull for another card. But it may still abort at its first batch.
  const pulledRuntime = cudaRuntimeIn(pulledFiles)
  // CUDA 12 is the choice only where the build for 13 does not run.
  if (pulledRuntime === "13") return choice.gains
  const isCuda12 = pulledRuntime === "12" || runs.module?.includes("-cuda-ext")
  return runsOn(system, isCuda12 ? PACKAGED_CUDA.ext : PACKAGED_CUDA.main) ? undefined : choice.gains
}
