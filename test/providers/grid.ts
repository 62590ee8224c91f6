import { MODELS } from "../support/strict/models.js"
import { ANSWER, answeringProvider, serveVendors } from "../support/strict/vendors.js"
import { SHAPES } from "./shapes.js"

/** Starts a server. Each call of the result sends every shape to every model, and gives how each cell went. */
export async function startGrid() {
  const provider = await answeringProvider()
  const server = await serveVendors(provider)
  // Only Ollama describes its models here, since no catalogue has them.
  provider.models = { capabilities: ["completion", "tools"] }
  return async () => {
    const cells = []
    for (const [id, { vendor }] of Object.entries(MODELS)) {
      for (const [shape, [path, body]] of Object.entries(SHAPES)) {
        const model = `${vendor}/${id}`
        provider.requests.length = 0
        const reply = await server.json(path.replace("MODEL", model), { model, ...body })
        const refusals = provider.requests.flatMap(({ refusal }) =>
          refusal ? [JSON.stringify(refusal.body)] : [],
        )
        const missing = JSON.stringify(body)
          .match(/\bw_\w+/g)
          .filter((word) => !provider.last?.text.includes(word))
        const answers = JSON.stringify(reply.body).split(ANSWER).length - 1
        const served = reply.status === 200 && missing.length === 0 && answers >= (body.n ?? 1)
        cells.push({ cell: `${id}: ${shape}`, served, refusals, missing, error: reply.body.error })
      }
    }
    return cells
  }
}
