export const object = (properties, required = Object.keys(properties)) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
})

/** Three tools, one of whose names starts another's. */
export const toolSchemas = (query) => ({
  search: object(
    {
      query,
      limit: { type: "integer", minimum: 1, maximum: 9 },
      mode: { enum: ["a b", "c"] },
    },
    ["limit", "mode"],
  ),
  search_all: object({
    where: object({
      deep: { type: "boolean" },
      tags: { type: "array", maxItems: 2, items: { enum: ["x"] } },
    }),
  }),
  nothing: object({}),
})

export const listOf = (length, make) => Array.from({ length }, (_, at) => make(at))

/** Words that are all different, and start with many different letters. */
export const wordNumber = (at) => ((at * 2_654_435_761) >>> 0).toString(36)

export const ref = (name) => ({ $ref: `#/$defs/${name}` })

/** Arithmetic, as filter and expression schemas write it: the branches differ only after a recursive member. */
export const EXPRESSION = {
  ...ref("expression"),
  $defs: {
    expression: {
      anyOf: [
        { type: "number" },
        ...[..."+-*/"].map((op) =>
          object({
            left: { ...ref("expression"), description: op },
            op: { const: op },
            right: ref("expression"),
          }),
        ),
      ],
    },
  },
}
