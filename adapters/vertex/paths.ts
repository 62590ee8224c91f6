/** A model as Vertex knows it. */
export interface VertexModel {
  /** Absent for a tuned model, whose `id` is the number of its endpoint. */
  publisher?: string
  id: string
}

/** The publishers of the ids that people write without one. Any other such id is Google's. */
const PUBLISHERS: [id: RegExp, publisher: string][] = [
  [/^claude/, "anthropic"],
  [/^(mistral|codestral)/, "mistralai"],
  [/^jamba/, "ai21"],
]

/** A project and a location in the name are not followed: the provider's own are the only ones that a client may reach. */
const NAME = /^(?:projects\/[^/]+\/locations\/[^/]+\/)?(?:publishers\/)?(?:([\w-]+)\/)?(?:models\/)?(.*)$/s

/** Reads `ID`, `PUBLISHER/ID`, `endpoints/NUMBER`, or a full resource name. */
export function parseModel(name: string): VertexModel {
  const [, parent, id = ""] = NAME.exec(name) ?? []
  if (parent === "endpoints" || /^\d+$/.test(name)) return { id }
  if (parent && parent !== "models") return { publisher: parent, id }
  return { publisher: PUBLISHERS.find(([ids]) => ids.test(id))?.[1] ?? "google", id }
}

/** Under a project's location. The id is escaped, so that it cannot send the request to another path. */
export function modelPath({ publisher, id }: VertexModel, method: string): string {
  const escaped = encodeURIComponent(id.toWellFormed()).replaceAll("%40", "@")
  return `${publisher ? `/publishers/${publisher}/models` : "/endpoints"}/${escaped}:${method}`
}

/** The path at which Vertex hands a body to the model's own server. */
export function rawPredictPath(model: VertexModel, stream: boolean | undefined): string {
  return modelPath(model, stream ? "streamRawPredict" : "rawPredict")
}
