import assert from "node:assert/strict"
import { parseArgs } from "node:util"
import { setup as makeScratch } from "../test/support/scratch.js"

const LONGEST_MS = 420_000
/** Each part is a script, which runs when it is imported. */
const PARTS = { proxy: () => import("./soak/proxy.js"), engine: () => import("./soak/engine.js") }

const { only } = parseArgs({ options: { only: { type: "string" } } }).values
assert.ok(only === undefined || only in PARTS, `--only takes ${Object.keys(PARTS).join(" or ")}`)
setTimeout(() => assert.fail("The soak did not end in time"), LONGEST_MS).unref()
const removeScratch = makeScratch()
try {
  for (const [name, run] of Object.entries(PARTS)) if ((only ?? name) === name) await run()
} finally {
  removeScratch()
}
