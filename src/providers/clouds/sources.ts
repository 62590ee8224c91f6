import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import { readProviderError } from "../../../adapters/shared/provider-error.js"
import { isObject, tryParse } from "../../../adapters/util/json.js"
import type { AwsIdentity, AwsKeys, CloudHost, CredentialRequest } from "../../config/clouds.js"
import { redact } from "../../util/redact.js"
import { Connection } from "../connection.js"
import type { HttpRequest, Transport } from "../transport.js"

export const FETCH_SECONDS = 10
const BOUNDS = { connect: 5, first_chunk: FETCH_SECONDS, idle: FETCH_SECONDS, reply_mb: 1, event_mb: 1 }

/** A token or a set of keys, which authorises requests until it expires. */
export interface Grant {
  /** What an error calls it. */
  name: string
  /** In Unix milliseconds. */
  expiresAt: number
  /** What must be removed from the provider's errors. */
  secrets: string[]
  headersFor(request: Readonly<HttpRequest>): Promise<Record<string, string>>
  isRefusedBy(error: ProxyError): boolean
}

/** The files and servers that one provider's credentials come from. */
export class CredentialSources {
  constructor(
    private readonly provider: string,
    private readonly transport: Transport,
    private readonly host: CloudHost | undefined,
  ) {}

  /** An error that is not retried. Its status is 502 and not 401, because the client's own key is fine. */
  missing(reason: string): ProxyError {
    return new ProxyError("authentication", `Provider ${this.provider} has no credentials: ${reason}`, {
      status: 502,
    })
  }

  /** Asks AWS's SDK. The errors of its requests are passed on, and its own become "no credentials". */
  async awsKeys(identity: AwsIdentity, region: string): Promise<AwsKeys> {
    const isProfile = typeof identity === "string"
    const secret = isProfile ? undefined : identity.webIdentityToken
    try {
      if (!this.host) throw new Error('only "dragoman serve" reads profiles')
      return await this.host.awsKeys(identity, region, (request) => this.fetch(request, secret))
    } catch (error) {
      if (error instanceof ProxyError) throw error
      const source = isProfile ? `the profile "${identity}"` : "the web identity"
      throw this.missing(`${source} has no keys (${messageOf(error)})`)
    }
  }

  /** A file that may be absent. The Worker and the library have no files. */
  async optionalFile(path: string): Promise<string | undefined> {
    const text = await this.host?.readFile(path).catch((error: unknown) => {
      if (isObject(error) && error.code === "ENOENT") return undefined
      throw this.missing(`a file cannot be read (${isObject(error) ? error.code : messageOf(error)})`)
    })
    return text?.trim()
  }

  /** The path is not quoted in the error, since a variable may hold a secret in its place. */
  async file(path: string, variable: string): Promise<string> {
    const text = await this.optionalFile(path)
    if (text !== undefined) return text
    throw this.missing(
      this.host
        ? `the file that ${variable} names does not exist`
        : `${variable} names a file, and only "dragoman serve" reads files`,
    )
  }

  /**
   * The body of a successful reply. `secret` is removed from the server's errors.
   * No client can cancel it, because many requests may wait for it.
   */
  async fetch({ url, headers, body }: CredentialRequest, secret = ""): Promise<string> {
    if (!URL.canParse(url)) throw this.missing("the address of their server is not a URL")
    const connection = new Connection(
      `${this.provider}'s credential server`,
      BOUNDS,
      new AbortController().signal,
    )
    const method = body ? "POST" : "GET"
    const request: HttpRequest = { url, method, headers, body, connectMs: BOUNDS.connect * 1000 }
    try {
      const { status } = await connection.open(this.transport, request)
      const text = await connection.readAll()
      if (status < 300) return text
      const refusal = redact(text, [secret, headers["x-amz-security-token"] ?? ""])
      const reason = `${new URL(url).host} answered HTTP ${status}: ${describeRefusal(refusal)}`
      const transient = status >= 500 || status === 429
      throw transient
        ? new ProxyError("upstream", `Provider ${this.provider} got no credentials: ${reason}`)
        : this.missing(reason)
    } finally {
      void connection.close(false)
    }
  }
}

/** OAuth has `error_description`, and AWS's token service answers in XML. */
function describeRefusal(text: string): string {
  const body = tryParse(text)
  const described = isObject(body) ? body.error_description : /<Message>([^<]*)/.exec(text)?.[1]
  return readProviderError(described ?? body ?? text).message
}
