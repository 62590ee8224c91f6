import type { GrammarBuilder } from "./builder.js"
import type { Shape } from "./flatten.js"
import { membersRule } from "./members.js"
import { declaredProperties } from "./schema-grammar.js"

export const ANY_KEY = "[a-zA-Z0-9_.-]{1,100}"

/** An object's members, without braces. `member` writes one, with any key if it is given none. */
export function looseMembers(
  grammar: GrammarBuilder,
  shape: Shape,
  member: (key: string | undefined, schema: unknown) => string,
  separator = "",
): string {
  const declared = declaredProperties(shape).map(({ key, schema, required }) => ({
    rule: member(key, schema),
    required,
  }))
  const { additionalProperties: others = !shape.properties } = shape
  if (declared.length > 0 || others === false) return membersRule(grammar, declared, separator, true) || '""'
  const any = member(undefined, others)
  return `(${any} (${separator} ${any})*)?`
}
