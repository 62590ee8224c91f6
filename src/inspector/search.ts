import type { Secrets } from "./secrets.js"
import type { Trace } from "./trace.js"

/** The page repeats its search every second, and a request that has ended gives the same answer each time. */
const lastSearch = new WeakMap<Trace, { wanted: string; found: boolean }>()

function textsOf(trace: Trace): string[] {
  const { row, reply, attempts, losses, error = "" } = trace.summary()
  const { received, conversation } = trace.bodies()
  return [
    [row.id, row.path, row.model, row.backend, error].join("\n"),
    ...attempts.map((attempt) => `${attempt.backend}\n${attempt.error}`),
    ...losses.map(({ path, code }) => `${path}\n${code}`),
    ...[...reply, ...conversation.flatMap(({ parts }) => parts)].map(({ text }) => text),
    received,
  ]
}

/** The ids of the requests that hold a text, in any case. Keys are not searched, or they could be guessed letter by letter. */
export function search(traces: Trace[], text: string, secrets: Secrets): string[] {
  const wanted = text.toLowerCase()
  const holds = (candidate: string): boolean => candidate.toLowerCase().includes(wanted)
  function matches(trace: Trace): boolean {
    const last = lastSearch.get(trace)
    if (last?.wanted === wanted) return last.found
    const found = textsOf(trace).some((candidate) => holds(candidate) && holds(secrets.hide(candidate)))
    if (trace.row.status !== undefined) lastSearch.set(trace, { wanted, found })
    return found
  }
  return traces.filter(matches).map(({ row }) => row.id)
}
