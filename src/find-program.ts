import { delimiter, isAbsolute, resolve } from "node:path"
import which from "which"

/**
 * The path of a program on the PATH, or at an absolute path. On Windows, that includes `.cmd` files. Each folder is
 * asked in turn, because there both `which` and `spawn` would start with the working directory, and a cloned repository
 * could put its own program first. An empty entry of the PATH, which also means that directory, is skipped.
 */
export async function findProgram(name: string, path = process.env.PATH ?? ""): Promise<string | undefined> {
  const folders = path.split(delimiter).filter(Boolean)
  const candidates = isAbsolute(name)
    ? [name]
    : folders.map((folder) => resolve(folder.replace(/^"(.*)"$/, "$1"), name))
  for (const candidate of candidates) {
    const found = await which(candidate, { nothrow: true })
    if (found) return found
  }
  return undefined
}
