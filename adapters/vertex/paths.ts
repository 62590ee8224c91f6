/** A model's id without what users paste before it, as in `publishers/google/models/` or `anthropic/`. */
export function bareId(model: string): string {
  return model.replace(/^(publishers\/)?((google|anthropic)\/)?(models\/)?/, "")
}

/** Under a project's location. The id is escaped, so that it cannot send the request to another path. */
export function modelPath(publisher: "google" | "anthropic", model: string, method: string): string {
  const id = encodeURIComponent(bareId(model).toWellFormed()).replaceAll("%40", "@")
  return `/publishers/${publisher}/models/${id}:${method}`
}
