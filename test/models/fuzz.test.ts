import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import fc from "fast-check"
import { expect, test } from "vitest"
import { SetupError } from "../../src/config/errors.js"
import { parseGgufKeys } from "../../src/models/gguf-header.js"
import { withTensors } from "../../src/models/import/safetensors.js"
import { random } from "../support/engine.js"
import { scratchFolder } from "../support/processes.js"

const SCALE = Number(process.env.DRAGOMAN_FUZZ ?? 1)
const options = (runs) => ({ seed: 18, numRuns: runs * SCALE })
const TIMEOUT_MS = 120_000 * SCALE

/** A header of a few kilobytes must never cost this much, whatever sizes it claims. */
async function underCaps(parse) {
  const [cpu, before] = [process.cpuUsage(), process.memoryUsage()]
  await parse()
  const after = process.memoryUsage()
  expect(process.cpuUsage(cpu).user).toBeLessThan(1e6)
  expect(after.arrayBuffers + after.heapUsed - before.arrayBuffers - before.heapUsed).toBeLessThan(64e6)
}

const EXTREMES = [0n, 1n, 8n, 9n, 2n ** 29n, 2n ** 31n, 2n ** 32n - 1n, 2n ** 53n, 2n ** 64n - 1n]

/** The bytes with some words overwritten by extreme counts or noise, and perhaps cut short. */
function damaged(bytes, reach) {
  const edit = fc.tuple(
    fc.nat(reach - 8),
    fc.oneof(fc.constantFrom(...EXTREMES), fc.bigInt(0n, 2n ** 64n - 1n)),
  )
  return fc
    .tuple(fc.array(edit, { maxLength: 3 }), fc.option(fc.nat(bytes.length), { freq: 2 }))
    .map(([edits, end]) => {
      const copy = Buffer.from(bytes)
      for (const [at, value] of edits) copy.writeBigUInt64LE(value, at)
      return copy.subarray(0, end ?? undefined)
    })
}

test("a damaged GGUF header gives the keys that can be read", { timeout: TIMEOUT_MS }, async () => {
  const header = readFileSync(await random()).subarray(0, 8000)
  const whole = parseGgufKeys(header)
  expect([whole.get("general.architecture"), whole.get("tokenizer.chat_template")]).toEqual([
    "llama",
    expect.stringContaining("{%"),
  ])
  const inputs = fc.oneof(damaged(header, 64), damaged(header, 1000), damaged(header, header.length))
  await fc.assert(
    fc.asyncProperty(inputs, (bytes) => underCaps(() => parseGgufKeys(bytes))),
    options(500),
  )
})

const DATA_BYTES = 64
const number = fc.oneof(fc.nat(8), fc.constantFrom(-1, -4096, 16, DATA_BYTES, 2 ** 28, 2 ** 40, 0.5))
const entry = fc.record({
  dtype: fc.constantFrom("F32", "F16", "BF16", "I64", "constructor"),
  shape: fc.array(number, { maxLength: 3 }),
  data_offsets: fc.tuple(number, number),
})
const SOUND = { a: { dtype: "F32", shape: [4, 4], data_offsets: [0, DATA_BYTES] } }

function safetensors(header) {
  const json = Buffer.from(JSON.stringify(header))
  const length = Buffer.alloc(8)
  length.writeBigUInt64LE(BigInt(json.length))
  return Buffer.concat([length, json, Buffer.from(new Float32Array(DATA_BYTES / 4).fill(1).buffer)])
}

test("a damaged safetensors file is refused by name, or gives only values that it holds", {
  timeout: TIMEOUT_MS,
}, async () => {
  const folder = scratchFolder()
  async function readAll(bytes) {
    writeFileSync(join(folder, "model.safetensors"), bytes)
    return withTensors(folder, async (tensors) => {
      const values = []
      for (const { shape, read } of tensors.values())
        values.push(
          ...(await read(
            0,
            shape.reduce((a, b) => a * b, 1),
          )),
        )
      return values
    })
  }
  expect(await readAll(safetensors(SOUND))).toEqual(Array(16).fill(1))
  const headers = fc.oneof(fc.record({ a: entry }), fc.jsonValue({ maxDepth: 2 })).map(safetensors)
  const check = (bytes) =>
    readAll(bytes).then(
      (values) => expect(values.length).toBeLessThanOrEqual(DATA_BYTES / 2),
      (error) =>
        expect([error instanceof SetupError, error.message]).toEqual([true, expect.stringContaining(folder)]),
    )
  const inputs = fc.oneof(headers, damaged(safetensors(SOUND), 64))
  await fc.assert(
    fc.asyncProperty(inputs, (bytes) => underCaps(() => check(bytes))),
    options(300),
  )
})
