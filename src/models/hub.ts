import { Dispatcher, fetch, type Response } from "undici"
import * as z from "zod"
import { messageOf } from "../../adapters/internal/errors.js"
import { SetupError } from "../config/errors.js"
import type { Environment } from "../config/provider.js"

export interface HubFile {
  path: string
  size: number
  /** The hub knows this for large files only. */
  sha256?: string
  /** Changes whenever the content does. */
  version: string
}

/** The hub refused, or could not be reached. `transient` says that trying again may help. */
export class HubError extends SetupError {
  constructor(
    message: string,
    readonly transient: boolean,
  ) {
    super(message)
  }
}

const IDLE_TIMEOUT_MS = 60_000
const MAX_PAGES = 50

const listingSchema = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    size: z.number().default(0),
    oid: z.string().default(""),
    lfs: z.object({ oid: z.string() }).nullish(),
  }),
)

export function causeOf(error: unknown): string {
  return messageOf(error instanceof Error && error.cause ? error.cause : error) || "the connection failed"
}

/** The headers that ask for a file from this byte on. */
export function headersFrom(byte: number): Record<string, string> {
  return { "accept-encoding": "identity", ...(byte > 0 && { range: `bytes=${byte}-` }) }
}

export interface HubOptions {
  /** The connection pool for an origin, which decides whether an HTTP proxy is used. */
  dispatcherFor(origin: string): Dispatcher
  signal?: AbortSignal
}

/** Downloads are redirected to other hosts, so the pool is chosen anew for each hop. */
export class PerOrigin extends Dispatcher {
  constructor(private readonly dispatcherFor: HubOptions["dispatcherFor"]) {
    super()
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const timeouts = { headersTimeout: IDLE_TIMEOUT_MS, bodyTimeout: IDLE_TIMEOUT_MS }
    return this.dispatcherFor(String(options.origin)).dispatch({ ...options, ...timeouts }, handler)
  }
}

/** Hugging Face, or the mirror that `HF_ENDPOINT` names. */
export class Hub {
  readonly #endpoint: string
  readonly #token?: string
  readonly #dispatcher: Dispatcher
  readonly #signal?: AbortSignal

  constructor(env: Environment, { dispatcherFor, signal }: HubOptions) {
    this.#dispatcher = new PerOrigin(dispatcherFor)
    this.#signal = signal
    this.#endpoint = (env.HF_ENDPOINT?.trim() || "https://huggingface.co").replace(/\/+$/, "")
    this.#token = env.HF_TOKEN?.trim() || undefined
  }

  async list(repo: string): Promise<HubFile[]> {
    const files: HubFile[] = []
    let url: string | undefined = `${this.#endpoint}/api/models/${repo}/tree/main?recursive=true`
    for (let page = 0; url && page < MAX_PAGES; page++) {
      const response = await this.#get(url, repo)
      const listing = listingSchema.safeParse(await response.json().catch(() => undefined))
      if (!listing.success)
        throw new HubError(`${this.#endpoint} did not answer with a list of ${repo}'s files`, false)
      for (const { type, path, size, oid, lfs } of listing.data) {
        // The hub masks the digests of a gated repository.
        const sha256 = /^[\da-f]{64}$/.test(lfs?.oid ?? "") ? lfs?.oid : undefined
        if (type === "file") files.push({ path, size, sha256, version: sha256 ?? `${oid}${size}` })
      }
      const next: string | undefined = /<([^>]+)>;\s*rel="next"/.exec(response.headers.get("link") ?? "")?.[1]
      // Only the query is taken, so that the token is never sent to another host.
      url = next && url.split("?")[0] + new URL(next, url).search
    }
    return files
  }

  /** The file from this byte on. A status of 200 means that the hub has started from the beginning instead. */
  open(repo: string, file: HubFile, from: number): Promise<Response> {
    const path = file.path.split("/").map(encodeURIComponent).join("/")
    return this.#get(`${this.#endpoint}/${repo}/resolve/main/${path}`, repo, headersFrom(from))
  }

  /** `fetch` drops the token when a redirect leaves the hub's origin. */
  async #get(url: string, repo: string, headers: Record<string, string> = {}): Promise<Response> {
    const authorization = this.#token && { authorization: `Bearer ${this.#token}` }
    const response = await fetch(url, {
      headers: { ...headers, ...authorization },
      dispatcher: this.#dispatcher,
      signal: this.#signal,
    }).catch((error: unknown) => {
      if (this.#signal?.aborted) throw new HubError("the download was cancelled", false)
      throw new HubError(`${this.#endpoint} cannot be reached (${causeOf(error)})`, true)
    })
    if (response.ok) return response
    await response.body?.cancel()
    const { status } = response
    const advice = status === 401 || status === 403 ? "; a private or gated repository needs HF_TOKEN" : ""
    throw new HubError(`the hub refused ${repo} (HTTP ${status}${advice})`, status === 429 || status >= 500)
  }
}
