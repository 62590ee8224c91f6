import { ProxyError } from "../../../adapters/internal/errors.js"
import type { Config } from "../../config/config.js"
import { SetupError } from "../../config/errors.js"
import { openStore, storeLocation } from "../../server/open-store.js"
import { notice } from "../../server/terminal.js"
import type { Store } from "../../storage/store.js"
import { findServer, type ServerFlags } from "./find-server.js"
import { RefusedError, type ServerClient } from "./server-client.js"

/** The same question, put in two ways. */
interface Question<Answer> {
  toServer(server: ServerClient): Promise<Answer>
  toStore(store: Store, config: Config): Promise<Answer>
}

async function askStore<Answer>(config: Config, why: string, question: Question<Answer>): Promise<Answer> {
  notice(`${why}, so this uses ${storeLocation(config)} directly.`)
  const store = await openStore(config, notice)
  try {
    return await question.toStore(store, config)
  } catch (error) {
    throw error instanceof ProxyError ? new SetupError(error.message) : error
  } finally {
    await store.close()
  }
}

/**
 * Asks the server's admin routes. The storage is opened instead if no server runs, or if it wants an admin's key and
 * the configuration has none. That is how a server gets its first key, and how its owner gets back in.
 */
export async function askServerOrStore<Answer>(
  flags: ServerFlags,
  question: Question<Answer>,
): Promise<Answer> {
  const { server, loadConfig } = await findServer(flags, "admin")
  if (!loadConfig) return question.toServer(server)
  if (!(await server.isUp()))
    return askStore(await loadConfig(), `No server answers at ${server.url}`, question)
  try {
    return await question.toServer(server)
  } catch (error) {
    const lockedOut = error instanceof RefusedError && [401, 403].includes(error.status)
    if (!lockedOut) throw error
    const config = await loadConfig()
    if (config.keys.some(({ admin }) => admin)) throw error
    return askStore(config, "There is no admin key to ask the server with", question)
  }
}
