import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"

/** Recorded traffic, chat templates and API specifications that are not ours to distribute. */
export const CORPUS = process.env.DRAGOMAN_CORPUS

export function filesIn(folder) {
  return CORPUS
    ? readdirSync(join(CORPUS, folder)).map((name) => ({
        name,
        text: readFileSync(join(CORPUS, folder, name), "utf8"),
      }))
    : []
}

export function exchanges(protocol) {
  return filesIn(`traffic/${protocol}`).map(({ name, text }) => {
    const { request, response } = JSON.parse(text)
    return {
      name,
      response,
      request: request && {
        ...request,
        body: typeof request.body === "string" ? JSON.parse(request.body) : request.body,
      },
    }
  })
}

/** Every JSON value of a body, whatever its framing. */
export function valuesIn(body) {
  try {
    return [JSON.parse(body)].flat()
  } catch {
    return body.split(/\r?\n/).flatMap((line) => {
      try {
        return [JSON.parse(line.replace(/^data:/, ""))]
      } catch {
        return []
      }
    })
  }
}
