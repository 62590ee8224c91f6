import { ProxyError } from "../internal/errors.js"
import type { Archive } from "../routes.js"
import type { JsonObject } from "../util/json.js"
import type { WireRequest } from "../wire.js"
import type { History, OpenTurn } from "./turns.js"

/** What a protocol makes of a request that leaves its history with us. */
export interface Recalled {
  /** The request as it would be if the client had sent the history itself. */
  wire: WireRequest
  /** What to store with the reply. */
  turn?: OpenTurn
}

/** The request with these fields in its body. One that is `undefined` is taken out. */
export function withFields(wire: WireRequest, fields: JsonObject): WireRequest {
  const entries = Object.entries({ ...(wire.body as JsonObject), ...fields })
  return { ...wire, body: Object.fromEntries(entries.filter(([, value]) => value !== undefined)) }
}

/** One request's reading of what is held for its key. All that it reads counts towards the limit of a body. */
export class Recall {
  /** The history that was read, which the request's turn continues. */
  continued?: History

  constructor(
    readonly archive: Archive,
    /** The size of the request, with what has been read for it. */
    public bytes: number,
    /** Ties the request to its model's provider, and says whether that speaks the client's protocol. */
    private readonly delegate: () => boolean,
  ) {}

  async history(kind: string, id: string): Promise<History | undefined> {
    this.continued = await this.archive.turns.history(kind, id)
    this.count(this.continued?.bytes ?? 0)
    return this.continued
  }

  count(bytes: number): void {
    this.bytes += bytes
    const { historyBytes } = this.archive
    if (this.bytes <= historyBytes) return
    const limit = `${historyBytes / 2 ** 20} MiB (limits.body_mb)`
    throw new ProxyError("too-large", `The request and its stored history together are larger than ${limit}`)
  }

  /**
   * For an id that is not ours. The request then goes to no fallback, which would answer without that history. Throws
   * `refusal` if the model's provider cannot have issued the id.
   */
  leaveToProvider(refusal: ProxyError): void {
    if (!this.delegate()) throw refusal
  }
}
