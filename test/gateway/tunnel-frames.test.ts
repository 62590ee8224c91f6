import fc from "fast-check"
import { expect, test } from "vitest"
import { decodeFrames, encodeFrames } from "../../src/edge/frames.js"
import { fuzz } from "../support/fuzz.js"

// It needs no workerd, so it is not in test/edge.

const stream = fc.nat(2 ** 32 - 1)
const frames = fc.array(
  fc.oneof(
    fc.record({ type: fc.constantFrom("body", "record"), stream, bytes: fc.uint8Array() }),
    fc.record({ type: fc.constant("keep"), stream, id: fc.string({ unit: "grapheme" }) }),
  ),
)

test("tunnel frames come out as they went in", () => {
  fuzz(frames, (sent) => expect(decodeFrames(encodeFrames(sent))).toEqual(sent))
})

test("a damaged message gives whole frames or is called malformed", () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 })
  fuzz(fc.tuple(frames, damage, fc.nat(12)), ([sent, edits, cut]) => {
    const message = encodeFrames(sent)
    for (const [at, byte] of edits) message[at % message.length] = byte
    let decoded = []
    try {
      decoded = decodeFrames(message.subarray(0, message.length - cut))
    } catch (error) {
      expect(error.message).toBe("A tunnel frame is malformed")
    }
    for (const frame of decoded)
      expect(frame).toMatchObject({ type: expect.any(String), stream: expect.any(Number) })
  })
})
