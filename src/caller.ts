/** How every key that is added at run time begins. */
export const STORED_KEY_PREFIX = "dgm_"

/** Which models one caller may use. */
export interface Access {
  /** Patterns of model names. Absent for all. */
  models?: string[]
  /** A caller with a budget may use only models whose price is known. */
  dollarsPerMonth?: number
  /** For a request that has been routed already: every name stands for this entry of `[models]`. */
  fixedModel?: string
}

/** Who is asking, and what they may do. */
export interface Caller extends Access {
  /**
   * Separates callers: a stored response or a cached prompt of one id is never shown to another.
   * Stored responses are filed under it, so its format must not change.
   */
  id: string
  /** The name in the log and in the usage. */
  name: string
  /** The server asks for no key. */
  anonymous?: boolean
  admin?: boolean
  requestsPerMinute?: number
  tokensPerDay?: number
  /** A key that the client sent and that is none of ours, for a provider that has `pass_key`. */
  clientKey?: string
}

/** The caller of a request whose key has not been checked yet. It may use no model. */
export const UNIDENTIFIED: Caller = { id: "", name: "", models: [] }
