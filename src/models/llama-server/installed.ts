import { mkdir, rename, rm } from "node:fs/promises"
import { join } from "node:path"
import { SetupError } from "../../config/errors.js"
import { homeFolder } from "../../home-folder.js"
import { type LockOptions, withFolderLock } from "../lock.js"
import { CORE_LIBRARIES, libraryPath } from "./library-files.js"

/** The release of llama.cpp that node-llama-cpp embeds. A test keeps the two in step. */
export const LLAMA_CPP_RELEASE = "v0.9.0"

const EXECUTABLE = process.platform === "win32" ? "llama-server.exe" : "llama-server"

/** Where `dragoman pull llama-server` puts the program and its libraries. */
export function pulledFolder(programs = join(homeFolder(), "programs")): string {
  return join(programs, `llama-server-${LLAMA_CPP_RELEASE}`)
}

export const programIn = (folder: string): string => join(folder, EXECUTABLE)

export const pulledProgram = (programs?: string): string => programIn(pulledFolder(programs))

/** Earlier releases of Dragoman compiled a program that has no libraries beside it. */
export function hasLibraries(folder: string): boolean {
  return [...CORE_LIBRARIES, "mtmd"].every((name) => libraryPath(folder, name))
}

/** Fills `target` with the program and its libraries. What it leaves in `workFolder` is there for its next try. */
export type Installer = (target: string, workFolder: string) => Promise<void>

/** The folder appears, or replaces an earlier one, only once it is whole and has passed `check`. */
export function install<Result>(
  folder: string,
  options: LockOptions,
  installer: Installer,
  check: (folder: string) => Promise<Result>,
): Promise<Result> {
  const workFolder = `${folder}.part`
  const [target, replaced] = [join(workFolder, "bin"), join(workFolder, "replaced")]
  return withFolderLock(folder, options, async () => {
    for (const leftOver of [target, replaced]) await rm(leftOver, { recursive: true, force: true })
    await mkdir(target, { recursive: true })
    await installer(target, workFolder)
    const result = await check(target)
    // Windows refuses to delete a library that is in use. Moving the folder fails whole, or not at all.
    await rename(folder, replaced).catch((error: NodeJS.ErrnoException) => {
      if (error.code === "ENOENT") return
      throw new SetupError(
        `${folder} cannot be replaced (${error.code}). Run "dragoman stop", and pull again.`,
      )
    })
    await rename(target, folder)
    await rm(workFolder, { recursive: true, force: true })
    return result
  })
}
