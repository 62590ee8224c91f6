import { ProxyError } from "../../../adapters/internal/errors.js"
import type { CloudAccount } from "../../config/clouds.js"
import { within } from "../../util/timers.js"
import type { Credentials } from "../credentials.js"
import type { HttpRequest } from "../transport.js"
import { type CredentialSources, FETCH_SECONDS, type Grant } from "./sources.js"

const RENEW_BEFORE_MS = 5 * 60_000
const PAUSE_AFTER_FAILURE_MS = 5000

/** A cloud account's token or temporary keys. They are fetched once for all the requests that wait, and again before they expire. */
export class CloudCredentials implements Credentials {
  #held?: { grant: Grant; renewAt: number; reused: boolean }
  #fetching?: Promise<Grant>
  readonly #sentWith = new WeakMap<object, Grant>()

  constructor(
    private readonly account: CloudAccount,
    private readonly sources: CredentialSources,
  ) {}

  async authorize(request: Readonly<HttpRequest>): Promise<Record<string, string>> {
    const grant = await this.#validGrant()
    this.#sentWith.set(request, grant)
    return grant.headersFor(request)
  }

  /** Forgets a refused grant. Another try is pointless if that grant had just been fetched. */
  refused(request: Readonly<HttpRequest>, error: ProxyError): string | undefined {
    const grant = this.#sentWith.get(request)
    if (!grant?.isRefusedBy(error)) return undefined
    const held = this.#held
    if (held?.grant !== grant) return grant.name
    this.#held = undefined
    return held.reused ? grant.name : undefined
  }

  secrets(): string[] {
    return this.#held?.grant.secrets ?? []
  }

  async #validGrant(): Promise<Grant> {
    const held = this.#held
    if (!held || held.grant.expiresAt <= Date.now()) return this.#renew()
    held.reused = true
    if (Date.now() < held.renewAt) return held.grant
    // One request renews it. The others go on with the old grant, and so does this one if the renewal fails.
    held.renewAt = Date.now() + PAUSE_AFTER_FAILURE_MS
    return this.#renew().catch(() => held.grant)
  }

  /** Each waiter has its own timer, because the Worker drops a fetch without an error when the request that began it ends. */
  async #renew(): Promise<Grant> {
    this.#fetching ??= this.#fetch()
    const fetching = this.#fetching
    try {
      const grant = await within((FETCH_SECONDS + 1) * 1000, fetching)
      if (grant) return grant
      throw new ProxyError("timeout", "The provider's credentials did not come in time")
    } finally {
      if (this.#fetching === fetching) this.#fetching = undefined
    }
  }

  /** A cloud's libraries load with its first request. */
  async #fetch(): Promise<Grant> {
    const { account, sources } = this
    const grant =
      account.vendor === "aws"
        ? await (await import("./aws-signer.js")).awsGrant(account, sources)
        : await (await import("./google-token.js")).googleGrant(account, sources)
    const renewAt = grant.expiresAt - Math.min(RENEW_BEFORE_MS, (grant.expiresAt - Date.now()) / 2)
    this.#held = { grant, renewAt, reused: false }
    return grant
  }
}
