import { useEffect, useState } from "preact/hooks"
import { ApiError, fetchText } from "./server.js"

export const POLL_MS = 1000

export interface Resource<Data> {
  /** The last answer. It is kept while the server is unreachable, and is the same object until its content changes. */
  data?: Data
  error?: unknown
}

interface Options<Data> {
  /** How often to poll. By default there is no polling. */
  everyMs?: number
  /** Polling ends when this is true of the answer. */
  until?(data: Data): boolean
  timeoutMs?: number
  /** When this value changes, the resource is fetched again at once. */
  revision?: unknown
}

/** Asks the server for some JSON. It asks again after any failure but a refusal, which would only fill the log. */
export function useResource<Data>(path: string | undefined, options: Options<Data> = {}): Resource<Data> {
  const { everyMs, until, timeoutMs, revision } = options
  const [resource, setResource] = useState<Resource<Data>>({})
  useEffect(() => {
    let timer: number | undefined
    let isWanted = true
    let last: { text: string; data: Data } | undefined

    /** True if it should be asked again. */
    async function load(from: string): Promise<boolean> {
      try {
        const text = await fetchText(from, timeoutMs)
        if (text !== last?.text) last = { text, data: JSON.parse(text) }
        const { data } = last
        if (isWanted) setResource((old) => (old.data === data && !old.error ? old : { data }))
        return everyMs !== undefined && !until?.(data)
      } catch (error) {
        if (isWanted) setResource(({ data }) => ({ data, error }))
        return !(error instanceof ApiError && error.status < 500)
      }
    }

    async function poll(from: string): Promise<void> {
      const again = (last && document.hidden) || (await load(from))
      if (again && isWanted) timer = window.setTimeout(poll, everyMs ?? POLL_MS, from)
    }

    if (path) void poll(path)
    return () => {
      isWanted = false
      clearTimeout(timer)
    }
  }, [path, revision])
  return resource
}
