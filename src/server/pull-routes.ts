import * as z from "zod"
import { invalid, messageOf, ProxyError } from "../../adapters/internal/errors.js"
import { check, opt } from "../../adapters/util/validate.js"
import { SetupError } from "../config/errors.js"
import type { Router } from "../gateway/routing/router.js"
import type { AdminRequest, AdminRoute } from "../http/options.js"
import { openWebResponseWriter, type ResponseWriter } from "../http/response-writer.js"
import { digest } from "../models/digest.js"
import type { Progress } from "../models/store.js"

// Ollama's routes for adding and removing a model. The model store is loaded only when one of them is used.

const PROGRESS_MS = 100
const SUCCESS = { status: "success" }

const requestSchema = z.object({ model: opt(z.string()), name: opt(z.string()), stream: opt(z.boolean()) })

function parseRequest(body: unknown): { name: string; stream: boolean } {
  const { model, name, stream = true } = check(requestSchema, body)
  const given = model || name
  if (!given) throw invalid("model", "is required")
  return { name: given.replace(/:latest$/, ""), stream }
}

/** Turns a set-up error into a 400. Any other error is a bug, and is thrown as it is. */
function rethrowForClient(error: unknown): never {
  throw error instanceof SetupError ? new ProxyError("invalid-request", error.message) : error
}

function lineOf(fields: object): string {
  return `${JSON.stringify(fields)}\n`
}

/** Ollama's clients draw one bar for each digest. */
function progressLines(writer: ResponseWriter): Progress {
  return (status) => {
    const id = `sha256:${digest(status).repeat(2)}`
    let sentAt = 0
    return (completed, total) => {
      if (completed < total && Date.now() - sentAt < PROGRESS_MS) return
      sentAt = Date.now()
      writer.write(lineOf({ status, digest: id, total, completed }))
    }
  }
}

function streamLines(work: (progress: Progress) => Promise<void>): Response {
  // The request's own signal stops the download if the client leaves.
  const writer = openWebResponseWriter({ "content-type": "application/x-ndjson" }, () => {}, undefined)
  writer.write(lineOf({ status: "pulling manifest" }))
  work(progressLines(writer)).then(
    () => writer.end(lineOf(SUCCESS)),
    (error: unknown) => writer.end(lineOf({ error: messageOf(error) })),
  )
  return writer.response
}

/** `reload` makes the server serve what is now recorded. */
export function pullRoutes({ directory }: Router, reload: () => Promise<void>): AdminRoute[] {
  async function pull({ body, signal }: AdminRequest): Promise<Response> {
    const { name, stream } = parseRequest(body)
    const { pullModel, sourceOfName } = await import("./pull.js")
    // Editors pull a model to be sure that it is there.
    const source = directory.models.has(name) ? undefined : await sourceOfName(name).catch(rethrowForClient)
    async function work(progress: Progress): Promise<void> {
      if (source === undefined) return
      await pullModel(name, source, progress, signal)
      await reload()
    }
    if (stream) return streamLines(work)
    await work(() => () => {}).catch(rethrowForClient)
    return Response.json(SUCCESS)
  }
  async function remove({ body }: AdminRequest): Promise<Response> {
    await (await import("./pull.js")).forgetModel(parseRequest(body).name)
    await reload().catch(rethrowForClient)
    return Response.json(SUCCESS)
  }
  return [
    { method: "POST", path: "/api/pull", reply: pull },
    { method: "DELETE", path: "/api/delete", reply: remove },
  ]
}
