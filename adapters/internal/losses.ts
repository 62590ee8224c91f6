import { ProxyError } from "./errors.js"

/**
 * - `dropped`: the meaning did not reach the other side.
 * - `changed`: it arrived in an approximate form.
 * - `ignored`: a hint or label was left out, which has no effect on the answer.
 */
export type LossAction = "dropped" | "changed" | "ignored"

export type LossCode =
  | "unknown-field"
  | "unsupported-setting"
  | "out-of-range"
  | "conflicting-setting"
  | "native-block"
  | "hosted-tool"
  | "withheld-tools"
  | "unsupported-media"
  | "foreign-seal"
  | "oversized-seal"
  | "unsupported-reasoning"
  | "malformed-arguments"
  | "custom-tool-grammar"
  | "late-system-message"
  | "repaired-history"
  | "cache-hint"
  | "volatile-text"
  | "unsupported-field"
  | "relaxed-schema"
  | "emulated"
  | "learnt"
  | "estimated"
  | "missing-file"
  | "converted-media"

/** Something that a translation could not carry. It gives the path of the field, and never its value. */
export interface Loss {
  path: string
  action: LossAction
  code: LossCode
}

const LOST_CONTEXT = "lost_context"

/**
 * Refuses a request whose answer depends on something that would not reach the model. Unlike a `Loss`, that is never
 * merely reported.
 */
export function lostContext(path: string, reason: string): ProxyError {
  return new ProxyError("invalid-request", `${path}: ${reason}. The answer would depend on it`, {
    param: path,
    code: LOST_CONTEXT,
  })
}

export function isLostContext(error: unknown): error is ProxyError {
  return error instanceof ProxyError && error.details.code === LOST_CONTEXT
}

export class Losses {
  readonly #found = new Map<string, Loss>()

  add(path: string, action: LossAction, code: LossCode): void {
    this.#found.set(`${code} ${path}`, { path, action, code })
  }

  /** @internal */
  has(path: string, code: LossCode): boolean {
    return this.#found.has(`${code} ${path}`)
  }

  list(): Loss[] {
    return [...this.#found.values()]
  }

  /** @internal Keeps only the first `count` losses, for when a request moves on to another backend. */
  rewind(count: number): void {
    for (const key of [...this.#found.keys()].slice(count)) this.#found.delete(key)
  }

  /** Strict mode: refuses the request if it has lost meaning. */
  assertFaithful(): void {
    const lost = this.list().filter(({ action }) => action !== "ignored")
    if (lost.length === 0) return
    const named = lost.slice(0, 10).map(({ path, action, code }) => `${path} would be ${action} (${code})`)
    throw new ProxyError("invalid-request", `Strict mode refuses this request: ${named.join("; ")}`, {
      param: lost[0]?.path,
      code: "lossy_translation",
    })
  }
}
