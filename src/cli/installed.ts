import { delimiter, resolve } from "node:path"
import which from "which"

/**
 * The path of a program on the PATH. On Windows, that includes `.cmd` files. Each folder is asked in turn, because
 * there `which` would start with the working directory, and a cloned repository could put its own program first.
 */
export async function findProgram(name: string): Promise<string | undefined> {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean)
  for (const folder of folders) {
    const path = await which(resolve(folder.replace(/^"(.*)"$/, "$1"), name), { nothrow: true })
    if (path) return path
  }
  return undefined
}

export async function isInstalled(name: string): Promise<boolean> {
  return (await findProgram(name)) !== undefined
}
