import { join } from "node:path"
import type { Config } from "../../config/config.js"
import { addCatchAllModel, nameOfSource } from "../../config/flags.js"
import { folders } from "../../server/home.js"
import { notice } from "../../server/terminal.js"
import { startBackgroundServer } from "./background-server.js"
import { findServer, type ServerFlags } from "./find-server.js"
import { ServerClient } from "./server-client.js"

/** The server that `launch` or `run` will use, and the model's name there. */
export interface ServerChoice {
  server: ServerClient
  model?: string
  /** Set if no suitable server is running: the one that would have to be started. */
  toStart?: { config: Config; flags: string[] }
}

const MODEL_SOURCE = /^(hf|ollama):|\.gguf$/i

export async function chooseServer(flags: ServerFlags & { model?: string }): Promise<ServerChoice> {
  const { server, loadConfig } = await findServer(flags, "models")
  const { model } = flags
  if (!loadConfig) return { server, model }
  const isSource = model !== undefined && MODEL_SOURCE.test(model) && !(await loadConfig()).models.has(model)
  if (!isSource && (await server.isUp())) return { server, model }
  const config = await loadConfig()
  const configFlags = flags.config ? ["--config", flags.config] : []
  if (!isSource) return { server, model, toStart: { config, flags: configFlags } }
  // A model source always gets a new server. A running one might match the name to a `*` alias, and so
  // answer with a different model.
  addCatchAllModel(config, model)
  return {
    server,
    model: nameOfSource(model),
    toStart: { config, flags: [...configFlags, "--model", model] },
  }
}

/**
 * Calls `use` with the chosen server. One that has to be started lasts only as long as the call. It takes a free
 * port, so that other clients do not find it and come to depend on it.
 */
export async function withServer(
  { server, model, toStart }: ServerChoice,
  logName: string,
  use: (server: ServerClient) => Promise<void>,
): Promise<void> {
  if (!toStart) return use(server)
  const log = join(folders.clients(), `${logName}.log`)
  const address = ["--host", "127.0.0.1", "--port", "0"]
  // With `--needs`, the server downloads that model before it reports ready, so the terminal shows the progress.
  const needs = model === undefined ? "--needs" : `--needs=${model}`
  const started = await startBackgroundServer([...address, ...toStart.flags, needs], log)
  try {
    notice(`Started a server, which logs to ${log}`)
    await use(new ServerClient(started.url, server.key))
  } finally {
    await started.stop()
  }
}
