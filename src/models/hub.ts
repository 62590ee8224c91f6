import { setTimeout as sleep } from "node:timers/promises"
import { Dispatcher, fetch, type Response } from "undici"
import * as z from "zod"
import { messageOf } from "../../adapters/internal/errors.js"
import type { Environment } from "../config/environment.js"
import { SetupError } from "../config/errors.js"
import { retryAfterMs } from "../util/retry-after.js"
import { type HubToken, hubToken } from "./external/hub-home.js"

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
/** How often a request is sent again after a 429 or a 5xx. */
const RETRIES = 4
/** The hub's rate limit resets every five minutes, so a longer wait has another cause, and is not waited for. */
const LONGEST_WAIT_MS = 300_000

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

/** How long to wait before a request is sent again, or nothing if waiting would not help. */
function retryDelayMs({ status, headers }: Response, retries: number): number | undefined {
  if (retries >= RETRIES || (status !== 429 && status < 500)) return undefined
  // The hub's own header reads `"api";r=0;t=55`, where `t` is the seconds until the limit is reset.
  const reset = status === 429 ? /;\s*t=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1] : undefined
  const delay = retryAfterMs(headers.get("retry-after") ?? reset) || 1000 * 2 ** retries
  return delay <= LONGEST_WAIT_MS ? delay : undefined
}

export interface HubOptions {
  /** The connection pool for an origin, which decides whether an HTTP proxy is used. */
  dispatcherFor(origin: string): Dispatcher
  signal?: AbortSignal
  /** Called before each wait for a hub that is busy. */
  onBusy?(status: number, waitMs: number): void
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
  readonly #token?: HubToken
  #isTokenRefused = false
  readonly #dispatcher: Dispatcher

  constructor(
    env: Environment,
    private readonly options: HubOptions,
  ) {
    this.#dispatcher = new PerOrigin(options.dispatcherFor)
    this.#endpoint = (env.HF_ENDPOINT?.trim() || "https://huggingface.co").replace(/\/+$/, "")
    this.#token = hubToken(env)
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

  async #get(url: string, repo: string, headers: Record<string, string> = {}): Promise<Response> {
    const { signal, onBusy } = this.options
    for (let retries = 0; ; retries++) {
      const response = await this.#send(url, headers)
      if (response.ok) return response
      const delay = retryDelayMs(response, retries)
      if (delay === undefined) throw this.#refusal(response, repo)
      onBusy?.(response.status, delay)
      // A cancelled wait ends early, and the next request reports the cancellation.
      await sleep(delay, undefined, { signal }).catch(() => {})
    }
  }

  /** `fetch` drops the token when a redirect leaves the hub's origin. */
  async #send(url: string, headers: Record<string, string>): Promise<Response> {
    const { signal } = this.options
    const token = this.#isTokenRefused ? undefined : this.#token
    const response = await fetch(url, {
      headers: { ...headers, ...(token && { authorization: `Bearer ${token.value}` }) },
      dispatcher: this.#dispatcher,
      signal,
    }).catch((error: unknown) => {
      if (signal?.aborted) throw new HubError("the download was cancelled", false)
      throw new HubError(`${this.#endpoint} cannot be reached (${causeOf(error)})`, true)
    })
    if (!response.ok) await response.body?.cancel()
    if (response.status !== 401 || !token) return response
    // With a token that has expired, the hub refuses even a public repository.
    this.#isTokenRefused = true
    return this.#send(url, headers)
  }

  #refusal({ status, headers }: Response, repo: string): HubError {
    const explanation = this.#explain(status, headers.get("x-error-code"), repo)
    return new HubError(`the hub refused ${repo} (HTTP ${status})${explanation}`, false)
  }

  #explain(status: number, code: string | null, repo: string): string {
    if (code === "GatedRepo")
      return `: it is gated. Accept its terms at ${this.#endpoint}/${repo}. ${this.#tokenAdvice()}`
    // Without a token, a repository that does not exist gets a 401, so that private names stay secret.
    if (status === 401 || code === "RepoNotFound") return `: not found, or private. ${this.#tokenAdvice()}`
    if (status === 403) return `: access is denied. ${this.#tokenAdvice()}`
    return status === 429 ? ": too many requests. Try again later" : ""
  }

  #tokenAdvice(): string {
    if (!this.#token) return 'To log in, run "hf auth login" or set HF_TOKEN'
    const problem = this.#isTokenRefused ? "is wrong or has expired" : "gives no access to it"
    return `The token in ${this.#token.origin} ${problem}`
  }
}
