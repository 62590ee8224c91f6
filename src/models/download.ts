import { createHash } from "node:crypto"
import { createReadStream } from "node:fs"
import { mkdir, open, rename, rm, stat } from "node:fs/promises"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { Response } from "undici"
import { causeOf, HubError, type HubFile } from "./hub.js"

/** Requests a file from byte `from` on. A status of 200, and not 206, means that the whole file comes instead. */
export type OpenFile = (from: number) => Promise<Response>

const ATTEMPTS = 3
const RETRY_MS = 500

export function sizeOf(path: string): Promise<number | undefined> {
  return stat(path).then(
    ({ size }) => size,
    () => undefined,
  )
}

export async function totalSize(paths: readonly string[]): Promise<number> {
  return (await Promise.all(paths.map(sizeOf))).reduce((sum: number, size = 0) => sum + size, 0)
}

async function sha256Of(path: string): Promise<string> {
  const hash = createHash("sha256")
  for await (const bytes of createReadStream(path, { highWaterMark: 4 * 1024 * 1024 })) hash.update(bytes)
  return hash.digest("hex")
}

async function fetchRest(
  openFile: OpenFile,
  file: HubFile,
  partial: string,
  onProgress: (done: number) => void,
): Promise<void> {
  const existingBytes = await sizeOf(partial)
  if (existingBytes === file.size) return
  const response = await openFile(existingBytes && existingBytes < file.size ? existingBytes : 0)
  let done = response.status === 206 ? (existingBytes ?? 0) : 0
  const output = await open(partial, done > 0 ? "a" : "w", 0o600)
  const reader = response.body?.getReader()
  const interrupted = (cause: string): HubError =>
    new HubError(`the download of ${file.path} broke off at byte ${done} of ${file.size} (${cause})`, true)
  try {
    while (reader && done <= file.size) {
      const read = await reader.read().catch((error: unknown) => Promise.reject(interrupted(causeOf(error))))
      if (read.done) break
      await output.appendFile(read.value)
      done += read.value.length
      onProgress(done)
    }
    await output.sync()
  } finally {
    await Promise.allSettled([output.close(), reader?.cancel()])
  }
  if (done < file.size) throw interrupted("the server ended it early")
}

/** Downloads one file, resuming any earlier attempt. The target appears only once it is whole and checked. */
export async function download(
  openFile: OpenFile,
  file: HubFile,
  target: string,
  onProgress: (done: number) => void,
): Promise<void> {
  const intact = async (path: string): Promise<boolean> =>
    (await sizeOf(path)) === file.size && (!file.sha256 || (await sha256Of(path)) === file.sha256)
  if (await intact(target)) return onProgress(file.size)
  await mkdir(dirname(target), { recursive: true, mode: 0o700 })
  // Named after the content, so that a new version of the file is never joined to half of an old one.
  const partial = `${target}.${file.version.replace(/\W/g, "").slice(0, 16)}.part`
  for (let failures = 0; ; ) {
    const before = await sizeOf(partial)
    try {
      await fetchRest(openFile, file, partial, onProgress)
      break
    } catch (error) {
      // Only attempts that downloaded nothing count as failures.
      if (((await sizeOf(partial)) ?? 0) <= (before ?? 0)) failures++
      if (!(error instanceof HubError && error.transient) || failures >= ATTEMPTS) throw error
      await sleep(RETRY_MS * failures)
    }
  }
  if (await intact(partial)) return rename(partial, target)
  await rm(partial)
  throw new HubError(
    `${file.path} arrived damaged: it does not match its published checksum. Try again.`,
    false,
  )
}
