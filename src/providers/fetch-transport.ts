import type { Transport } from "./transport.js"

/** For the Worker and the library. `fetch` has a connection timeout of its own, which cannot be set. */
export const fetchTransport: Transport = ({ url, method, headers, body }) => {
  const abort = new AbortController()
  const decoder = new TextDecoder()
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined
  return {
    head: fetch(url, { method, headers, body, signal: abort.signal, redirect: "manual" }).then((response) => {
      reader = response.body?.getReader()
      return { status: response.status, header: (name) => response.headers.get(name) ?? undefined }
    }),
    read: async () => (await reader?.read())?.value,
    decode: (bytes) => decoder.decode(bytes, { stream: true }),
    abort: () => abort.abort(),
  }
}
