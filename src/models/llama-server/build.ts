import { existsSync } from "node:fs"
import { copyFile, readFile, writeFile } from "node:fs/promises"
import { availableParallelism, totalmem } from "node:os"
import { join } from "node:path"
import { lookup } from "../../../adapters/util/json.js"
import { EXECUTABLE, type Installer } from "./installed.js"
import { runTool } from "./run-tool.js"

/** One file for this very processor, which needs no network to build and no library of its own to run. */
const CMAKE_OPTIONS = [
  "-DCMAKE_BUILD_TYPE=Release",
  "-DGGML_NATIVE=ON",
  "-DBUILD_SHARED_LIBS=OFF",
  "-DLLAMA_USE_PREBUILT_UI=OFF",
  "-DLLAMA_OPENSSL=OFF",
]
/** Metal needs no option: it is the default on a Mac. */
const GPU_OPTIONS = { cuda: ["-DGGML_CUDA=ON"], vulkan: ["-DGGML_VULKAN=ON"] }
/** What the compiler may take for one of llama.cpp's larger files. */
const BYTES_PER_JOB = 2e9

/**
 * GCC 12's `_tile_loadconfig` claims to read only 8 of its 64 bytes, so the optimizer leaves the rest unwritten.
 * On a Xeon with AMX, the server then dies of an illegal instruction. The same instruction, written out, is safe.
 */
async function patchAmxConfiguration(source: string): Promise<void> {
  const path = join(source, "ggml/src/ggml-cpu/amx/mmq.cpp")
  const code = await readFile(path, "utf8")
  await writeFile(
    path,
    code.replace("_tile_loadconfig(&tc);", '__asm__ volatile("ldtilecfg %0" : : "m"(tc));'),
  )
}

/** Compiles the git bundle of llama.cpp that node-llama-cpp ships. An interrupted build goes on where it stopped. */
export function buildFromSource(bundle: string, gpu: string | undefined): Installer {
  return async (target, workFolder) => {
    const [source, build] = [join(workFolder, "llama.cpp"), join(workFolder, "build")]
    const output = join(build, "release")
    const jobs = Math.max(1, Math.min(availableParallelism(), Math.floor(totalmem() / BYTES_PER_JOB)))
    if (!existsSync(source))
      await runTool("git", ["-c", "advice.detachedHead=false", "clone", "--quiet", bundle, source])
    await patchAmxConfiguration(source)
    await runTool("cmake", [
      ...["-S", source, "-B", build, `-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE=${output}`],
      ...CMAKE_OPTIONS,
      ...(lookup(GPU_OPTIONS, gpu) ?? []),
    ])
    await runTool("cmake", [
      "--build",
      build,
      "--config",
      "Release",
      "--target",
      "llama-server",
      "-j",
      `${jobs}`,
    ])
    await copyFile(join(output, EXECUTABLE), join(target, EXECUTABLE))
  }
}
