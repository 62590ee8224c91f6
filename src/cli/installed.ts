import which from "which"

/** Whether a program can be started by this name or path. On Windows, that includes npm's `.cmd` shims. */
export async function isInstalled(command: string): Promise<boolean> {
  return (await which(command, { nothrow: true })) !== null
}
