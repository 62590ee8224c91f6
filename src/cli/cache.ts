import { rm } from "node:fs/promises"
import { basename, dirname } from "node:path"
import { listStates } from "../engine/cache/files.js"
import { folders } from "../server/home.js"
import { say, size } from "../server/terminal.js"

export async function showCache(): Promise<void> {
  const states = await listStates(folders.cache())
  const total = (list: typeof states): string => size(list.reduce((sum, { bytes }) => sum + bytes, 0))
  for (const folder of new Set(states.map(({ path }) => dirname(path)))) {
    const own = states.filter(({ path }) => dirname(path) === folder)
    const used = new Date(own[0]?.usedMs ?? 0).toISOString().slice(0, 16).replace("T", " ")
    say(
      `${total(own).padStart(8)}  ${String(own.length).padStart(3)} prefixes  last used ${used} UTC  ${basename(folder)}`,
    )
  }
  say(
    states.length > 0
      ? `${total(states)} in ${folders.cache()}`
      : `The prefix cache in ${folders.cache()} is empty.`,
  )
}

/** Safe while a server runs, which treats a missing file as a cache miss. */
export async function clearCache(): Promise<void> {
  const states = await listStates(folders.cache())
  await rm(folders.cache(), { recursive: true, force: true, maxRetries: 5 })
  say(`Cleared ${states.length} prefixes (${size(states.reduce((sum, { bytes }) => sum + bytes, 0))}).`)
}
