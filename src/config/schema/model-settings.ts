import * as z from "zod"
import { name, table } from "./fields.js"

/** What any model may say about the requests that it gets. src/config/configured-settings.ts checks the tables' fields. */
export const modelSettings = {
  route: z.strictObject({ images: name, long: name }).partial().optional(),
  defaults: table.optional(),
  overrides: table.optional(),
  extra_body: table.optional(),
}

/** The transport sets these from the body and the address. */
const COMPUTED = /^(host|content-(length|type|encoding)|transfer-encoding|connection|accept-encoding)$/i

export const headersSchema = z
  .record(z.string(), z.string().regex(/^[ -~]*$/, "holds characters that no header can carry"))
  .check(({ value, issues }) => {
    for (const header of Object.keys(value)) {
      const isName = /^[\w!#$%&'*+.^`|~-]+$/.test(header)
      const message = isName ? "is set by Dragoman" : "is not a header's name"
      if (!isName || COMPUTED.test(header))
        issues.push({ code: "custom", message, input: header, path: [header] })
    }
  })
  .transform((headers) =>
    Object.fromEntries(Object.entries(headers).map(([header, value]) => [header.toLowerCase(), value])),
  )
