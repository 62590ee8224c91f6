import { expect, test } from "vitest"
import { estimateOf } from "../../src/gateway/stages/quota.js"

function reservedFor(mediaType, bytes) {
  const source = { type: "base64", mediaType, data: Buffer.alloc(bytes).toString("base64") }
  const messages = [{ role: "user", parts: [{ type: "media", kind: "document", source }] }]
  return estimateOf({ messages, tools: [], settings: {} }).inputTokens
}

test("a document is reserved by its size", () => {
  expect(reservedFor("application/pdf", 3_000_000)).toBeCloseTo(200_000, -4)
  expect(reservedFor("text/plain", 350_000)).toBeCloseTo(100_000, -2)
})
