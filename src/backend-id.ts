/** Which model a backend is, and where. */
export interface BackendId {
  /** The provider's name in the configuration, or else `local` or `machine`. */
  readonly owner: string
  /** The owner's name for the model. */
  readonly model: string
  /** For one member of a pool: its place there, counted from 1. */
  readonly member?: number
  /** Set for a provider. `vendor` is its preset, or without one its name. */
  readonly upstream?: { vendor: string; address: string }
}

/** The name in `x-dragoman-backend` and the log, such as `local/coder` or `pool/llama@2`. It is only for display. */
export function nameOf({ owner, model, member }: BackendId): string {
  return member ? `${owner}/${model}@${member}` : `${owner}/${model}`
}
