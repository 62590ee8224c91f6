// Helpers for adapting the types in the vendors' SDKs to what really goes over the wire.
// The SDKs are dev dependencies, so no declaration that the library publishes may mention their types.

/** A vendor's type with fields added or replaced. */
export type Extend<Base, Changes> = Omit<Base, keyof Changes> & Changes

/** A vendor's type with some of its required fields made optional. */
export type Optional<Base, Keys extends keyof Base> = Omit<Base, Keys> & Partial<Pick<Base, Keys>>

/** A vendor's type as other providers really send it: any member may be missing or null. */
export type Loose<T> = T extends readonly (infer Item)[]
  ? Loose<Item>[]
  : T extends object
    ? { [Key in keyof T]?: Loose<T[Key]> | null }
    : T

/**
 * Lets a value that a client or a provider wrote pass through unchecked, such as a native block or a media
 * type. Never use it on an object that we write: the compiler would no longer check its fields.
 */
export function verbatim<Wire>(value: unknown): Wire {
  return value as Wire
}
