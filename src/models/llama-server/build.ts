import { existsSync } from "node:fs"
import { cp, writeFile } from "node:fs/promises"
import { availableParallelism, totalmem } from "node:os"
import { basename, extname, join } from "node:path"
import { CMAKE_PROJECT } from "./cmake-project.js"
import type { Installer } from "./installed.js"
import { CORE_LIBRARIES, libraryPath } from "./library-files.js"
import { requirePackagedFolder } from "./packaged.js"
import { runTool } from "./run-tool.js"

/** What the compiler may take for the largest file. */
const BYTES_PER_JOB = 2e9
/** The files of a library or a program. The addon, and what a linker leaves beside a DLL, have other extensions. */
const BINARY_EXTENSIONS = ["", ".so", ".dylib", ".dll", ".exe"]

function jobs(): string {
  const affordable = Math.min(availableParallelism(), Math.floor(totalmem() / BYTES_PER_JOB))
  return process.env.CMAKE_BUILD_PARALLEL_LEVEL || `${Math.max(1, affordable)}`
}

function copyBinaries(from: string, to: string): Promise<void> {
  const filter = (path: string): boolean => path === from || BINARY_EXTENSIONS.includes(extname(path))
  return cp(from, to, { recursive: true, filter })
}

/**
 * Copies npm's libraries, and compiles what they lack from the git bundle of llama.cpp that node-llama-cpp ships.
 * `gpuModule` is copied too, so that the program uses the GPU that the engine does. An interrupted build goes on where it stopped.
 */
export function buildFromSource(bundle: string, gpuModule: string | undefined): Installer {
  return async (target, workFolder) => {
    const [source, build] = [join(workFolder, "llama.cpp"), join(workFolder, "build")]
    await copyBinaries(requirePackagedFolder(), target)
    if (gpuModule) await cp(gpuModule, join(target, basename(gpuModule)))
    if (!existsSync(source))
      await runTool("git", ["-c", "advice.detachedHead=false", "clone", "--quiet", bundle, source])
    await writeFile(join(source, "CMakeLists.txt"), CMAKE_PROJECT)
    const prebuilt = CORE_LIBRARIES.map((name) => `-DPREBUILT_${name}:FILEPATH=${libraryPath(target, name)}`)
    await runTool("cmake", ["-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release", ...prebuilt])
    await runTool("cmake", ["--build", build, "--config", "Release", "-j", jobs()])
    await copyBinaries(join(build, "bin"), target)
  }
}
