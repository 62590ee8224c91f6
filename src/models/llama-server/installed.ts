import { mkdir, rename, rm } from "node:fs/promises"
import { join } from "node:path"
import { homeFolder } from "../../home-folder.js"
import { type LockOptions, withFolderLock } from "../lock.js"
import { CORE_LIBRARIES, libraryPath } from "./library-files.js"

/** The release of llama.cpp that node-llama-cpp embeds. A test keeps the two in step. */
export const LLAMA_CPP_RELEASE = "v0.9.0"

export const EXECUTABLE = process.platform === "win32" ? "llama-server.exe" : "llama-server"

/** Where `dragoman pull llama-server` puts the program and its libraries. */
export function pulledFolder(programs = join(homeFolder(), "programs")): string {
  return join(programs, `llama-server-${LLAMA_CPP_RELEASE}`)
}

export const pulledProgram = (programs?: string): string => join(pulledFolder(programs), EXECUTABLE)

/** Earlier releases of Dragoman compiled a program that has no libraries beside it. */
export function hasLibraries(folder: string): boolean {
  return [...CORE_LIBRARIES, "mtmd"].every((name) => libraryPath(folder, name))
}

/** Fills `target` with the program and its libraries. What it leaves in `workFolder` is there for its next try. */
export type Installer = (target: string, workFolder: string) => Promise<void>

/** The program appears, or replaces an earlier one, only once it is whole and has passed `check`. */
export function install(
  programs: string,
  options: LockOptions,
  installer: Installer,
  check: (program: string) => Promise<void>,
): Promise<void> {
  const folder = pulledFolder(programs)
  const workFolder = `${folder}.part`
  const target = join(workFolder, "bin")
  return withFolderLock(folder, options, async () => {
    await rm(target, { recursive: true, force: true })
    await mkdir(target, { recursive: true })
    await installer(target, workFolder)
    await check(join(target, EXECUTABLE))
    await rm(folder, { recursive: true, force: true })
    await rename(target, folder)
    await rm(workFolder, { recursive: true, force: true })
  })
}
