import { execFile } from "node:child_process"
import { promisify } from "node:util"

export interface ServerGpu {
  name: string
  totalBytes: number
  freeBytes: number
}

/** A first start compiles Metal's shaders, or waits for a virus scanner. */
const TIMEOUT_MS = 60_000
const MEBIBYTE = 1024 * 1024

/** What llama-server prints for a flag that starts no server. */
export async function outputOf(path: string, flag: string): Promise<string> {
  const { stdout, stderr } = await promisify(execFile)(path, [flag], { timeout: TIMEOUT_MS })
  return stdout + stderr
}

/** The GPUs that this build can use. It lists accelerators such as BLAS too, which have no memory. */
export async function listGpus(path: string): Promise<ServerGpu[]> {
  const lines = (await outputOf(path, "--list-devices")).matchAll(
    /^ {2}\w+: (.*) \((\d+) MiB, (\d+) MiB free\)/gm,
  )
  return [...lines]
    .map(([, name = "", total, free]) => ({
      name,
      totalBytes: Number(total) * MEBIBYTE,
      freeBytes: Number(free) * MEBIBYTE,
    }))
    .filter(({ totalBytes }) => totalBytes > 0)
}
